# SQS itself moves the poison after two receives, which no call shows. The redrive then parks it.
name: Poison, moved by the redrive policy and parked
events: { rate: 5/s, for: 4s }
queues:
  orders:
    visibility_timeout: 5s
    dead_letter: { queue: dlq, max_receives: 2 }
  dlq: { retention: 14d }
  parking-lot: { retention: 14d }
relay:
  from: orders
  lambda: { timeout: 5s, report_item_failures: true }
redrive:
  from: dlq
  cron: { every: 5s }
  rejects_to: parking-lot
faults:
  - poison: { count: 3 }
expect:
  parked: { min: 3, max: 3 }
  dead_lettered: { min: 3, max: 3 }
