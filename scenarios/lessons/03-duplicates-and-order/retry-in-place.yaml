# Where order matters more than progress, let the shard wait. The price is in lesson 01.
name: Retrying in place keeps the order
events: { rate: 1/s, for: 10m, keys: 5 }
streams:
  orders: {}
relay:
  from: orders
  retry: { jitter: false }
faults:
  - outage: { target: bus, at: 1m, for: 2m }
expect:
  out_of_order: 0
  reorder_gap: 0s
