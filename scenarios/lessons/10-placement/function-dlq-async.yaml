# After two retries, one and two minutes apart, Lambda sends the event as it was.
name: A function's dead-letter queue fires for asynchronous invocation
events: { count: 1000 }
queues:
  dlq: { retention: 14d }
relay:
  lambda: { dead_letter_queue: dlq }
redrive:
  from: dlq
  cron: { every: 15m }
faults:
  - outage: { target: bus, for: 10m }
expect:
  dead_lettered: { min: 100% }
  invocation_errors: { min: 3000, max: 3000 }
