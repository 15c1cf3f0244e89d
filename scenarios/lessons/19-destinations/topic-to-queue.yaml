# A queue on the topic keeps the record, and a redrive takes the event back out of it.
name: A failure topic needs a queue behind it
events: { count: 10 }
topics:
  failures:
    subscriptions: { to: dlq, raw: true }
queues: { dlq: { retention: 14d } }
redrive: { from: dlq, cron: { every: 15m } }
relay:
  lambda: { on_failure: failures }
faults:
  - outage: { target: bus, for: 1h }
