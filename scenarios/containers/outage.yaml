# The drills in this folder take 90 seconds at most, so they can also run in real time:
#   dlq-drill run scenarios/containers --world containers
name: An outage, drained by cron
events: { rate: 5/s, for: 6s }
queues:
  orders: {}
  dlq: { retention: 14d, visibility_timeout: 5s }
relay:
  from: orders
  lambda: { timeout: 5s }
  dead_letter_to: dlq
redrive:
  from: dlq
  cron: { every: 6s }
faults:
  - outage: { target: bus, at: 2s, for: 8s }
expect:
  delivered: { min: 100% }
  dead_lettered: { min: 20 }
  recovery: 15s
