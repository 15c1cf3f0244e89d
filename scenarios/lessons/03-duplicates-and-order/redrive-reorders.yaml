# Live events flow again at 3m, and the dead-lettered ones follow at 5m. `reorder_gap` is how long
# a consumer would have to hold events to put them back in order.
name: A redrive breaks the order of each key
should_fail: [out_of_order]
events: { rate: 1/s, for: 10m, keys: 5 }
streams:
  orders: {}
queues:
  dlq: { retention: 14d }
relay:
  from: orders
  retry: { jitter: false }
  dead_letter_to: dlq
redrive:
  from: dlq
  cron: { every: 5m }
faults:
  - outage: { target: bus, at: 1m, for: 2m }
expect:
  out_of_order: 0
  reorder_gap: { min: 1m 55s, max: 2m 5s }
