# A FIFO queue drops the producer's repeated sends, and holds each key back behind its failed event.
name: A FIFO queue keeps order and drops repeats
events: { rate: 4/s, for: 5s, keys: 2 }
queues:
  orders: { fifo: true, visibility_timeout: 6s }
relay:
  from: orders
  lambda: { timeout: 5s, report_item_failures: true }
faults:
  - lost_ack: { target: orders, by: producer, times: 2 }
  - outage: { target: bus, at: 1s, for: 3s }
expect:
  delivered: { min: 100% }
  duplicates: 0
  out_of_order: 0
