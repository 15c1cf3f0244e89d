# Two receives, 30 seconds apart, are used up well within a two-minute outage. SQS cannot tell an
# outage from poison, so healthy messages end up among the three bad ones.
name: A low max_receives dead-letters healthy messages
should_fail: [healthy_parked, healthy_dead_lettered]
events: { rate: 1/s, for: 5m }
queues:
  orders:
    visibility_timeout: 30s
    dead_letter: { queue: dlq, max_receives: 2 }
  dlq: { retention: 14d }
relay:
  from: orders
  lambda: { report_item_failures: true }
faults:
  - outage: { target: bus, at: 1m, for: 2m }
  - poison: { count: 3 }
expect:
  healthy_dead_lettered: 0
  poison: { min: 3, max: 3 }
