# One subscription takes whatever the other does not.
name: A filter for everything else leaves no gap
events:
  - { count: 10, to: orders, attributes: { tier: gold } }
  - { count: 10, to: orders, attributes: { tier: basic } }
  - { count: 5, to: orders, attributes: { tier: trial } }
topics:
  orders:
    subscriptions:
      - { to: priority, filter: { tier: [gold] } }
      - { to: regular, filter: { tier: [{ anything-but: gold }] } }
queues:
  priority: { sink: true }
  regular: { sink: true }
