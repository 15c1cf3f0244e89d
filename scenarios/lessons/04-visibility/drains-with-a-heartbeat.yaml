# A heartbeat keeps held messages hidden, so any number of drains can share a queue.
name: A heartbeat makes parallel drains safe
events: { count: 300, to: dlq }
queues:
  dlq: { retention: 14d, visibility_timeout: 5s }
redrive:
  from: dlq
  cron: { every: 47s, replicas: 2, overlap: allow }
  rate: 1/s
  heartbeat: true
expect:
  duplicates: 0
