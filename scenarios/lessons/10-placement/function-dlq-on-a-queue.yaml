# A queue trigger invokes synchronously, so the function's dead-letter queue is never used. The
# messages stay in the source, and only its retention stands between them and loss.
name: A function's dead-letter queue never fires for a queue trigger
should_fail: [dead_lettered]
events: { count: 1000 }
queues:
  orders: {}
  dlq: { retention: 14d }
relay:
  from: orders
  lambda: { dead_letter_queue: dlq }
redrive:
  from: dlq
  cron: { every: 15m }
faults:
  - outage: { target: bus, for: 10m }
expect:
  dead_lettered: { min: 100% }
