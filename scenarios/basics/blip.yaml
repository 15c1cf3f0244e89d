# A ladder of five tries waits 1.5 to 3 seconds in all, so a one-second outage never reaches the
# dead-letter queue.
name: A blip, absorbed by retries
events: { rate: 10/s, for: 1m }
queues:
  orders: { visibility_timeout: 60s }
  dlq: { retention: 14d }
relay:
  from: orders
  lambda: { timeout: 10s }
  retry: { attempts: 5, backoff: 200ms }
  dead_letter_to: dlq
faults:
  - outage: { target: bus, at: 10s, for: 1s }
expect:
  dead_lettered: 0
  duplicates: 0
  recovery: 3s
