# The producer writes each event down before it sends it, and retries in order each second.
name: The producer's spool outlasts the outage
events: { rate: 1/s, for: 10m }
producer: { spool: true }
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
  recovery: 5s
