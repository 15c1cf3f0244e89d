# The first pass moves what the bus rejects to a parking lot, which has its own alarm.
name: A discard path ends the loop
events: { rate: 1/s, for: 1m }
streams:
  orders: {}
queues:
  dlq: { retention: 4d }
  parking-lot: { retention: 14d }
relay:
  from: orders
  dead_letter_to: dlq
redrive:
  from: dlq
  cron: { every: 1h }
  rejects_to: parking-lot
alarms:
  - { queue: parking-lot, depth: 1 }
faults:
  - poison: { count: 3 }
expect:
  parked: { min: 3, max: 3 }
