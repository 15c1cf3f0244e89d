# 74 passes, and the tick at 6h 10m delivers everything.
name: A drain every 5 minutes meets both bounds
events: { rate: 1/s, for: 100s }
streams:
  orders: {}
queues:
  dlq: { retention: 14d }
relay:
  from: orders
  dead_letter_to: dlq
redrive:
  from: dlq
  cron: { every: 5m }
faults:
  - outage: { target: bus, for: 6h 6m }
expect:
  recovery: 10m
  sqs_requests: 500
