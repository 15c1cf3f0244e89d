# Recovery is quick, but each of more than 2,000 passes polls SQS and knocks on a bus that is down.
name: A drain every 10 seconds wastes requests
should_fail: [sqs_requests]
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
  cron: { every: 10s }
faults:
  - outage: { target: bus, for: 6h 6m }
expect:
  recovery: 10m
  sqs_requests: 500
