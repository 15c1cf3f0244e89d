# The design that this tool was made for. The relay retries briefly and then dead-letters, so the
# stream never blocks. A cron job drains the queue once the bus is back, slowly enough to get
# through its throttling. What the bus rejects for ever is parked.
name: A long outage, drained by cron
events: { rate: 20/s, for: 10m }
streams:
  orders: { shards: 4 }
queues:
  dlq: { retention: 14d, visibility_timeout: 60s }
  parking-lot: { retention: 14d }
relay:
  from: orders
  lambda: { timeout: 30s }
  retry: { attempts: 4, backoff: 200ms }
  dead_letter_to: dlq
  rejects_to: parking-lot
redrive:
  from: dlq
  cron: { every: 5m }
  rate: 100/s
  rejects_to: parking-lot
faults:
  - outage: { target: bus, at: 2m, for: 3d }
  - throttle: { target: bus, at: 3d 2m, for: 10m, limit: 20/s }
  - poison: { share: 1% }
expect:
  duplicates: 0
  recovery: 30m
