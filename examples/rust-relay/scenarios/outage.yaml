name: A Rust relay in a short outage
events: { rate: 1/s, for: 1m }
queues:
  orders: {}
relay:
  from: orders
  lambda: { report_item_failures: true }
faults:
  - outage: { target: bus, at: 10s, for: 20s }
