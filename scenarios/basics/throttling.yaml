# For 30 seconds the bus takes 20 requests a second of the 50 that come. The relay honours
# Retry-After, and dead-letters what it cannot send in time; the redrive makes up the rest.
name: Throttling, with Retry-After
events: { rate: 50/s, for: 1m }
streams:
  orders: { shards: 2 }
queues:
  dlq: { retention: 14d }
relay:
  from: orders
  dead_letter_to: dlq
redrive:
  from: dlq
  cron: { every: 1m }
  rate: 50/s
faults:
  - throttle: { target: bus, at: 10s, for: 30s, limit: 20/s, retry_after: 1s }
expect:
  delivered: { min: 100% }
  duplicates: 0
  latency_max: 2m
