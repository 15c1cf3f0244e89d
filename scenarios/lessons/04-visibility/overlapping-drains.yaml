# Each pod holds ten messages and sends one a second, so half of them come back while it has them.
# The next tick's pods take those.
name: Parallel and overlapping drains repeat each other
should_fail: [duplicates]
events: { count: 300, to: dlq }
queues:
  dlq: { retention: 14d, visibility_timeout: 5s }
redrive:
  from: dlq
  cron: { every: 47s, replicas: 2, overlap: allow }
  rate: 1/s
  heartbeat: false
expect:
  duplicates: 0
