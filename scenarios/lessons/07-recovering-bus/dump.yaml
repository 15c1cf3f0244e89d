# The redrive sends as fast as it can, the bus throttles it, and the pass gives up with most of the
# 4,800 events still in the queue. Going flat out is also the slow way to recover.
name: Dumping the whole queue on a recovering bus
should_fail: [peak_bus_rate, recovery]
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
  concurrency: 200
bus: { capacity: 100/s }
faults:
  - outage: { target: bus, for: 4m }
expect:
  peak_bus_rate: 100
  recovery: 3m
