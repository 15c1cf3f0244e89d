# Three lost replies from the bus, and two from SQS to the producer, make one duplicate each.
name: Lost acknowledgements
events: { rate: 2/s, for: 10s }
queues:
  orders: {}
relay:
  from: orders
  lambda: { timeout: 10s }
  retry: { attempts: 4 }
faults:
  - lost_ack: { target: bus, times: 3 }
  - lost_ack: { target: orders, by: producer, times: 2 }
expect:
  delivered: { min: 100% }
  duplicates: { min: 5, max: 5 }
