# The poison still loops until it expires, but a depth alarm gives almost four days' notice.
name: A depth alarm warns before poison expires
should_fail: [aged_out]
events: { rate: 1/s, for: 1m }
streams:
  orders: {}
queues:
  dlq: { retention: 4d }
relay:
  from: orders
  dead_letter_to: dlq
redrive:
  from: dlq
  cron: { every: 1h }
alarms:
  - { queue: dlq, depth: 1 }
faults:
  - poison: { count: 3 }
expect:
  alarm_lead: { min: 3d 23h }
