# The place that works for an SQS trigger. But every invocation fails first, and Lambda answers
# errors by cutting the function's concurrency: it never rises above the five that it starts with.
name: A redrive policy fires for a queue trigger
events: { count: 1000 }
queues:
  orders:
    dead_letter: { queue: dlq, max_receives: 5 }
  dlq: { retention: 14d }
relay:
  from: orders
redrive:
  from: dlq
  cron: { every: 15m }
faults:
  - outage: { target: bus, for: 10m }
expect:
  dead_lettered: { min: 100% }
  peak_concurrency: 5
  invocation_errors: { min: 500, max: 500 }
