# The first three events are moved at 20s and expire at 60s, because their clock began in the source
# queue. LocalStack would keep them until 80s, and the pass at 70s would deliver them: a false pass,
# which the drill prevents. The last two are young enough to be redriven.
name: A message ages out in the dead-letter queue
should_fail: [aged_out]
events:
  - { count: 3 }
  - { count: 2, at: 30s }
queues:
  orders:
    visibility_timeout: 10s
    dead_letter: { queue: dlq, max_receives: 2 }
  dlq: { retention: 60s }
relay:
  from: orders
redrive:
  from: dlq
  cron: { every: 70s }
faults:
  - outage: { target: bus, for: 65s }
expect:
  delivered: { min: 2, max: 2 }
  dead_lettered: { min: 5, max: 5 }
