# yaml-language-server: $schema=./dlq-drill.schema.json
#
# Change this to match your pipeline, then see where it breaks:
#   dlq-drill run --set faults.0.outage.for=15d
name: The bus is down for three days

# 1,200 events over ten minutes.
events: { rate: 2/s, for: 10m }

# They come from a DynamoDB stream. For SQS, move `orders` under `queues`.
streams:
  orders: { shards: 2 }

queues:
  dlq: { retention: 14d, visibility_timeout: 60s }
  # Nothing reads this one, so what lands here counts as parked.
  parking-lot: { retention: 14d }

# A Lambda function that publishes each event, and dead-letters what still fails.
relay:
  from: orders
  lambda: { timeout: 30s }
  retry: { attempts: 4, backoff: 200ms }
  dead_letter_to: dlq
  rejects_to: parking-lot

# A cron job that drains the dead-letter queue.
redrive:
  from: dlq
  cron: { every: 15m }
  rate: 100/s
  rejects_to: parking-lot

alarms:
  - { queue: dlq, depth: 1 }
  - { queue: parking-lot, depth: 1 }

faults:
  - outage: { target: bus, at: 2m, for: 3d }
  # The bus rejects these for ever.
  - poison: { share: 1% }

# By default no event may be lost, age out or get stuck, and only poison may be parked.
expect:
  duplicates: 0
  recovery: 20m
