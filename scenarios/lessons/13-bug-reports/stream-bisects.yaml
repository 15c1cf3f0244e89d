# Reporting the failed item saves the records before it from repeats, and bisecting saves those
# after it. To keep the poison too, add `rejects_to`.
name: Bisecting drops only the poison record
events:
  - { count: 10, keys: 1 }
  - { count: 1, keys: 1, at: 1s }
  - { count: 10, keys: 1, at: 2s }
streams:
  orders: {}
relay:
  from: orders
  lambda: { window: 5s, max_retries: 2, bisect: true, report_item_failures: true }
faults:
  - poison: { count: 1, at: 1s, for: 1s }
expect:
  # Only the poison itself may go.
  lost: 1
  delivered: { min: 20, max: 20 }
