# SNS tries an HTTP subscriber four times, 20 seconds apart, and then drops the message.
name: A subscription with no dead-letter queue gives up in a minute
should_fail: [lost]
events: { count: 20, for: 10m, to: orders }
topics:
  orders:
    subscriptions: { to: hook }
endpoints: { hook: {} }
faults:
  - outage: { target: hook, at: 5m, for: 1h }
