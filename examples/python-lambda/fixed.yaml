# Nakadi fails some events inside a 207, and then goes down for three days.
name: A Python relay that reads Nakadi's reply
events: { count: 20, for: 20m }
streams:
  orders: { kind: dynamodb }
queues:
  dlq: { retention: 14d }
relay:
  from: orders
  lambda: { timeout: 10s }
  run: [python3, -m, awslambdaric, relay.handler]
  env: &env
    NAKADI_URL: "{{bus.url}}/event-types/orders/events"
    TOKEN_URL: "{{bus.url}}/oauth2/token"
    DLQ_URL: "{{queues.dlq.url}}"
redrive:
  from: dlq
  cron: { every: 6h }
  run: [python3, drain.py]
  env: *env
bus:
  dialect: nakadi
  replies:
    - { path: /oauth2/token, body: '{"access_token": "test"}' }
faults:
  - partial_failure: { target: bus, times: 3 }
  - outage: { target: bus, at: 10m, for: 3d }
