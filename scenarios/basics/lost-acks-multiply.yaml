# SQS takes every send and acknowledges none, while the bus is down. The spool sends its first event
# again each second, and the relay dead-letters each of those copies nine times: three tries of its
# own, each with the SDK's three. Nothing is lost, but the bus gets that event thousands of times.
name: Lost replies multiply from layer to layer
events: { count: 3 }
producer: { spool: true }
queues:
  orders: { retention: 14d }
  dlq: { retention: 14d }
relay:
  from: orders
  worker: { replicas: 2 }
  dead_letter_to: dlq
redrive:
  from: dlq
  cron: { every: 5m }
faults:
  - outage: { target: bus, for: 2m }
  - lost_ack: { target: sqs, calls: send, for: 2m }
expect:
  delivered: { min: 100% }
  duplicates: any
  max_copies: { min: 500 }
