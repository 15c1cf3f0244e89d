# A dead-letter queue takes messages that were received too often. A send that fails never becomes a
# message, so five minutes of events are gone and the dead-letter queue stays empty.
name: A dead-letter queue is no overflow buffer
should_fail: [lost]
events: { rate: 1/s, for: 10m }
producer: { spool: false }
queues:
  orders:
    dead_letter: { queue: dlq, max_receives: 5 }
  dlq: { retention: 14d }
relay:
  from: orders
faults:
  - outage: { target: orders, calls: send, at: 1m, for: 5m }
expect:
  dead_lettered: 0
  delivered: { min: 300, max: 300 }
