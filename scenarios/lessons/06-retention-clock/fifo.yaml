# A FIFO queue restarts the clock at the move on day 2, so the same settings last until day 5. With
# standard queues, give the dead-letter queue 14 days.
name: A FIFO message's clock restarts at the move
events: { count: 20 }
queues:
  orders:
    fifo: true
    visibility_timeout: 12h
    dead_letter: { queue: dlq, max_receives: 4 }
  dlq: { fifo: true, retention: 3d }
relay:
  from: orders
redrive:
  from: dlq
  cron: { every: 1h }
faults:
  - outage: { target: bus, for: 4d }
expect:
  headroom: { min: 23h, max: 25h }
