# Bounded retries, no destination and no bisect. The ten records before the poison are published on
# each of three tries, and the ten after it are discarded with it.
name: A stream mapping drops a poison record's neighbours
should_fail: [lost, duplicates]
events:
  - { count: 10, keys: 1 }
  - { count: 1, keys: 1, at: 1s }
  - { count: 10, keys: 1, at: 2s }
streams:
  orders: {}
relay:
  from: orders
  lambda: { window: 5s, max_retries: 2 }
faults:
  - poison: { count: 1, at: 1s, for: 1s }
expect:
  # Only the poison itself may go.
  lost: 1
  delivered: { min: 10, max: 10 }
