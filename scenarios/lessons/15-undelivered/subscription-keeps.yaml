# What SNS gives up on goes to a queue, which is drained to the same subscriber.
name: A subscription's dead-letter queue outlasts the outage
events: { count: 20, for: 10m, to: orders }
topics:
  orders:
    subscriptions: { to: hook, dead_letter: undelivered }
endpoints: { hook: {} }
queues: { undelivered: { retention: 14d } }
redrive: { from: undelivered, to: hook, cron: { every: 15m } }
faults:
  - outage: { target: hook, at: 5m, for: 1h }
