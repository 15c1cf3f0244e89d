# Four receives, 12 hours apart, take two days. A standard message keeps its first enqueue time when
# it is moved, so the dead-letter queue's three days end on day 3, a day before the bus is back.
name: A standard message's clock keeps running at the move
should_fail: [aged_out, headroom]
events: { count: 20 }
queues:
  orders:
    fifo: false
    visibility_timeout: 12h
    dead_letter: { queue: dlq, max_receives: 4 }
  dlq: { fifo: false, retention: 3d }
relay:
  from: orders
redrive:
  from: dlq
  cron: { every: 1h }
faults:
  - outage: { target: bus, for: 4d }
expect:
  headroom: { min: 23h, max: 25h }
