# With no dead-letter queue, each shard waits behind its failing batch. Nothing is lost in two
# hours, but the iterator age climbs towards the 24 hours at which records expire.
name: Retrying for ever blocks the stream
should_fail: [peak_iterator_age]
events: { rate: 2/s, for: 10m }
streams:
  orders: { shards: 2 }
relay:
  from: orders
  lambda: { timeout: 30s }
  retry: { attempts: 3, jitter: false }
bus: { dialect: nakadi }
faults:
  - outage: { target: bus, at: 1m, for: 2h }
expect:
  peak_iterator_age: 30s
