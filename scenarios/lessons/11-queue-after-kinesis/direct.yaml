# The stream is a buffer already. Read straight from it, the large records arrive, in order.
name: Reading Kinesis directly keeps both
events:
  - { rate: 1/s, for: 2m, keys: 2 }
  - { count: 3, at: 1m, for: 1m, keys: 2, size: 2MiB }
streams:
  orders: { kind: kinesis, max_size: 10MiB }
relay:
  from: orders
  lambda: { report_item_failures: true }
  retry: { jitter: false }
bus: { max_size: 10MiB }
faults:
  - outage: { target: bus, at: 20s, for: 5s }
expect:
  delivered: { min: 123 }
  out_of_order: 0
