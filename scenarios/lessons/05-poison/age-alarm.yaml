# The age metric leaves out a message that has been received three times. After three passes the
# poison is invisible to it, and it expires with the alarm still silent.
name: The age alarm stays silent while poison expires
should_fail: [aged_out, alarm_lead]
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
  - { queue: dlq, age: 12h }
faults:
  - poison: { count: 3 }
expect:
  alarm_lead: { min: 3d }
