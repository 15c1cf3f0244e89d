# The destination gets the event inside an envelope, which the redrive has to open.
name: A failure destination fires for asynchronous invocation
events: { count: 1000 }
queues:
  dlq: { retention: 14d }
relay:
  lambda: { on_failure: dlq }
redrive:
  from: dlq
  cron: { every: 15m }
faults:
  - outage: { target: bus, for: 10m }
expect:
  dead_lettered: { min: 100% }
  invocation_errors: { min: 3000, max: 3000 }
