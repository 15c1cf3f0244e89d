# One bad message fails its whole batch. The nine healthy ones are published on each of five
# receives, and are then dead-lettered with it.
name: Without report_item_failures, a batch's healthy messages repeat
should_fail: [duplicates]
events: { count: 10 }
queues:
  orders:
    dead_letter: { queue: dlq, max_receives: 5 }
  dlq: { retention: 14d }
relay:
  from: orders
  lambda: { window: 1s, report_item_failures: false }
faults:
  - poison: { count: 1 }
expect:
  duplicates: 0
  dead_lettered: { min: 10, max: 10 }
