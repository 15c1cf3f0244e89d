name: A Node handler that waits for its requests
events: { count: 5, for: 5m, body: '{"id": "{{id}}", "item": "teapot"}' }
queues:
  orders: {}
relay:
  from: orders
  lambda: { timeout: 10s, report_item_failures: true }
  handler: { node: fixed.handler }
  env: { BUS_URL: "{{bus.url}}/events" }
faults:
  - outage: { target: bus, for: 3d }
