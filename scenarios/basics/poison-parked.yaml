# A rejection is not retried. The event goes straight to a queue that nothing reads, where a person
# can look at it, and the rest of its shard carries on.
name: Poison is parked
events: { rate: 5/s, for: 2m }
streams:
  orders: {}
queues:
  parking-lot: { retention: 14d }
relay:
  from: orders
  rejects_to: parking-lot
alarms:
  - { queue: parking-lot, depth: 1 }
faults:
  - poison: { count: 5 }
expect:
  parked: { min: 5, max: 5 }
  latency_max: 1s
