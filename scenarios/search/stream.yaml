# A stream relay that dead-letters, with a drain. If it can neither publish nor dead-letter, the
# shard waits. `dlq-drill search` on this file finds nothing.
name: A stream, a dead-letter queue and a drain
events: { count: 20, for: 20s, keys: 5 }
streams:
  orders: { shards: 2 }
queues:
  dlq: { retention: 14d }
  parking-lot: { retention: 14d }
relay:
  from: orders
  dead_letter_to: dlq
  rejects_to: parking-lot
redrive:
  from: dlq
  cron: { every: 5m }
  rejects_to: parking-lot
expect:
  # A lost reply always costs a duplicate, so only consumers can remove them.
  duplicates: any
