# The relay retries in process, then dead-letters the event and goes on, so the stream keeps moving.
# A cron job drains the queue to Nakadi with the same publish function.
name: Dead-lettering keeps the stream moving
events: { rate: 2/s, for: 10m }
streams:
  orders: { shards: 2 }
queues:
  dlq: { retention: 14d }
relay:
  from: orders
  lambda: { timeout: 30s }
  retry: { attempts: 3, jitter: false }
  dead_letter_to: dlq
redrive:
  from: dlq
  cron: { every: 5m }
bus: { dialect: nakadi }
faults:
  - outage: { target: bus, at: 1m, for: 2h }
expect:
  peak_iterator_age: 30s
