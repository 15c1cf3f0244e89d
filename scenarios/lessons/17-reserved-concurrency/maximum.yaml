# The mapping's own maximum holds the pollers back, so a message waits without being received.
name: A mapping's maximum concurrency spends no receives
events: { count: 100 }
queues:
  jobs: { visibility_timeout: 1m, dead_letter: { queue: dlq, max_receives: 2 } }
  dlq: { retention: 14d }
relay:
  from: jobs
  lambda: { batch: 1, timeout: 10s, reserved_concurrency: 2, concurrency: 2 }
  retry: { attempts: 1, timeout: 8s }
bus: { latency: 5s }
