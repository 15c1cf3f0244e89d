# A publish takes three seconds and the message is hidden for two, so another worker takes it too.
name: A visibility timeout shorter than the publish
should_fail: [duplicates]
events: { rate: 1/s, for: 30s }
queues:
  orders: { visibility_timeout: 2s }
relay:
  from: orders
  worker: { replicas: 4 }
  retry: { timeout: 10s }
faults:
  - delay: { target: bus, add: 3s }
expect:
  duplicates: 0
