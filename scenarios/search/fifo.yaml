# FIFO queues from end to end, with a paced drain that replaces a pass that is still running.
name: FIFO queues in front of Nakadi
events: { count: 20, for: 20s, keys: 3 }
producer: { spool: true }
queues:
  orders: { fifo: true, dead_letter: { queue: dlq, max_receives: 5 } }
  dlq: { fifo: true, retention: 14d }
  parking-lot: { fifo: true, retention: 14d }
relay:
  from: orders
  lambda: { report_item_failures: true }
  rejects_to: parking-lot
redrive:
  from: dlq
  cron: { every: 5m, overlap: replace }
  rate: 5/s
  rejects_to: parking-lot
bus: { dialect: nakadi }
expect:
  duplicates: any
