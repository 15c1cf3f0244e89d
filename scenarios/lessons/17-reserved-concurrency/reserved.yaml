# Two at a time need four minutes for this burst. The pollers take it all at once, Lambda throttles
# it, and after two receives SQS dead-letters messages that no code has seen. One that gets its
# turn just as it becomes visible again is handled twice.
name: Reserved concurrency dead-letters a healthy burst
should_fail: [healthy_parked, duplicates]
events: { count: 100 }
queues:
  jobs: { visibility_timeout: 1m, dead_letter: { queue: dlq, max_receives: 2 } }
  dlq: { retention: 14d }
relay:
  from: jobs
  lambda: { batch: 1, timeout: 10s, reserved_concurrency: 2 }
  retry: { attempts: 1, timeout: 8s }
bus: { latency: 5s }
