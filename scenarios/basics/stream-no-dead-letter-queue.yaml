# By default Lambda retries a failing batch until its records expire. A DynamoDB stream keeps them
# for 24 hours, and that cannot be raised. The fix is `dead_letter_to`: see long-outage.yaml.
name: A stream with no dead-letter queue
should_fail: [aged_out]
events: { rate: 1/s, for: 2m }
streams:
  orders: {}
relay:
  from: orders
faults:
  - outage: { target: bus, at: 1m, for: 2d }
expect:
  delivered: { min: 60, max: 60 }
