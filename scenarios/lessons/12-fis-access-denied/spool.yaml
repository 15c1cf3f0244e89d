# The same experiment, against its own hypothesis: nothing lost, and recovery within five minutes.
name: Access denied, with a spool in the producer
events: { rate: 2/s, for: 40m }
producer: { spool: true }
queues:
  orders:
    dead_letter: { queue: dlq, max_receives: 5 }
  dlq: { retention: 14d }
relay:
  from: orders
faults:
  - outage: { target: sqs, as: denied, at: 1m, for: 2m }
  - outage: { target: sqs, as: denied, at: 6m, for: 5m }
  - outage: { target: sqs, as: denied, at: 14m, for: 7m }
  - outage: { target: sqs, as: denied, at: 23m, for: 15m }
expect:
  recovery: 5m
