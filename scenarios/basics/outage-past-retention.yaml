# A dead-letter queue keeps messages for four days unless it is told otherwise, and being received
# does not renew them. All that is made after the first minute is gone before the bus is back.
name: An outage longer than the retention
should_fail: [aged_out]
events: { rate: 2/s, for: 5m }
streams:
  orders: {}
queues:
  dlq: {}
relay:
  from: orders
  dead_letter_to: dlq
redrive:
  from: dlq
  cron: { every: 1h }
faults:
  - outage: { target: bus, at: 1m, for: 5d }
expect:
  delivered: { min: 120, max: 120 }
