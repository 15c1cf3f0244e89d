# The code catches the error and sends the event on itself. This works for every trigger, and since
# the invocations succeed, Lambda scales up through the backlog instead of down.
name: Dead-lettering in code fires, and keeps concurrency up
events: { count: 1000 }
queues:
  orders: {}
  dlq: { retention: 14d }
relay:
  from: orders
  dead_letter_to: dlq
redrive:
  from: dlq
  cron: { every: 15m }
faults:
  - outage: { target: bus, for: 10m }
expect:
  dead_lettered: { min: 100% }
  peak_concurrency: { min: 15 }
  invocation_errors: 0
