# AWS Fault Injection Service's SQS experiment denies access for 2, 5, 7 and 15 minutes. SDKs do not
# retry a 403, so each event made in those 29 minutes is dropped at once.
name: Access denied, with no buffer in the producer
should_fail: [lost]
events: { rate: 2/s, for: 40m }
producer: { spool: false }
queues:
  orders:
    dead_letter: { queue: dlq, max_receives: 5 }
  dlq: { retention: 14d }
relay:
  from: orders
faults:
  - outage: { target: sqs, as: denied, at: 1m, for: 2m }
  - outage: { target: sqs, as: denied, at: 6m, for: 5m }
  - outage: { target: sqs, as: denied, at: 14m, for: 7m }
  - outage: { target: sqs, as: denied, at: 23m, for: 15m }
expect:
  delivered: { min: 1320, max: 1320 }
