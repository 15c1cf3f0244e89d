# A queue with a redrive policy, and a producer that spools. The drain parks what is rejected.
name: A queue with a redrive policy, in front of EventBridge
events: { count: 20, for: 20s }
producer: { spool: true }
queues:
  orders: { dead_letter: { queue: dlq, max_receives: 5 } }
  dlq: { retention: 14d }
  parking-lot: { retention: 14d }
relay:
  from: orders
  lambda: { report_item_failures: true }
redrive:
  from: dlq
  cron: { every: 5m }
  rejects_to: parking-lot
bus: { dialect: eventbridge }
expect:
  duplicates: any
