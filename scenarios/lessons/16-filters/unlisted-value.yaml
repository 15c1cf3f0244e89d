# The filters list the tiers that there were when they were written. A message of a new tier matches
# neither, and SNS drops it with no error and no dead letter.
name: A value that no filter lists is dropped
should_fail: [filtered]
events:
  - { count: 10, to: orders, attributes: { tier: gold } }
  - { count: 10, to: orders, attributes: { tier: basic } }
  - { count: 5, to: orders, attributes: { tier: trial } }
topics:
  orders:
    subscriptions:
      - { to: priority, filter: { tier: [gold] } }
      - { to: regular, filter: { tier: [basic] } }
queues:
  priority: { sink: true }
  regular: { sink: true }
