# Twenty events a second meet a bus that takes five. The rest wait in the dead-letter queue.
name: Throttling
events: { rate: 20/s, for: 3s }
streams:
  orders: {}
queues:
  dlq: { retention: 14d }
relay:
  from: orders
  lambda: { timeout: 10s }
  retry: { attempts: 1 }
  dead_letter_to: dlq
redrive:
  from: dlq
  cron: { every: 8s }
  rate: 20/s
faults:
  - throttle: { target: bus, for: 5s, limit: 5/s }
expect:
  delivered: { min: 100% }
  dead_lettered: { min: 30 }
