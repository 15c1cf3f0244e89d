# Lambda deletes the nine that succeeded, and only the poison comes back.
name: With report_item_failures, only the bad message repeats
events: { count: 10 }
queues:
  orders:
    dead_letter: { queue: dlq, max_receives: 5 }
  dlq: { retention: 14d }
relay:
  from: orders
  lambda: { window: 1s, report_item_failures: true }
faults:
  - poison: { count: 1 }
expect:
  duplicates: 0
  dead_lettered: { min: 1, max: 1 }
