# The bus is back at 6h 6m and the next tick is at 7h. Recovery takes anything up to one interval.
name: An hourly drain recovers late
should_fail: [recovery]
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
  cron: { every: 1h }
faults:
  - outage: { target: bus, for: 6h 6m }
expect:
  recovery: 10m
  sqs_requests: 500
