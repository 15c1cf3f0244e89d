# Ten receives span four and a half minutes, so only poison uses them up.
name: A high max_receives dead-letters only poison
events: { rate: 1/s, for: 5m }
queues:
  orders:
    visibility_timeout: 30s
    dead_letter: { queue: dlq, max_receives: 10 }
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
  parked: { min: 3, max: 3 }
