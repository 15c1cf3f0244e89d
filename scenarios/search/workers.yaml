# Two workers dead-letter, and two drains share the work of each tick.
name: Two workers and two drains
events: { count: 20, for: 20s }
producer: { spool: true }
queues:
  orders: { retention: 14d }
  dlq: { retention: 14d }
  parking-lot: { retention: 14d }
relay:
  from: orders
  worker: { replicas: 2 }
  dead_letter_to: dlq
  rejects_to: parking-lot
redrive:
  from: dlq
  cron: { every: 5m, replicas: 2 }
  rejects_to: parking-lot
expect:
  duplicates: any
