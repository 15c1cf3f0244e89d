# Like the function's dead-letter queue, a failure destination is not used by a queue trigger.
name: A failure destination never fires for a queue trigger
should_fail: [dead_lettered]
events: { count: 1000 }
queues:
  orders: {}
  dlq: { retention: 14d }
relay:
  from: orders
  lambda: { on_failure: dlq }
redrive:
  from: dlq
  cron: { every: 15m }
faults:
  - outage: { target: bus, for: 10m }
expect:
  dead_lettered: { min: 100% }
