# 60 a second leaves room for the 20 live ones, and clears 4,800 events in 80 seconds.
name: A paced redrive stays under the bus's capacity
events: { rate: 20/s, for: 8m }
streams:
  orders: {}
queues:
  dlq: { retention: 14d }
relay:
  from: orders
  retry: { attempts: 2 }
  dead_letter_to: dlq
redrive:
  from: dlq
  cron: { every: 5m }
  rate: 60/s
bus: { capacity: 100/s }
faults:
  - outage: { target: bus, for: 4m }
expect:
  peak_bus_rate: 100
  recovery: 3m
