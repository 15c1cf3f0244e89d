# The timeout covers the whole ladder: three tries of 10 seconds and the waits between them.
name: A visibility timeout longer than the publish
events: { rate: 1/s, for: 30s }
queues:
  orders: { visibility_timeout: 60s }
relay:
  from: orders
  worker: { replicas: 4 }
  retry: { timeout: 10s }
faults:
  - delay: { target: bus, add: 3s }
expect:
  duplicates: 0
