# The filter looks for `kind` in the body, and the body is SNS's envelope. Lambda deletes what a filter
# rejects, so the dead-letter queue sees nothing.
name: A mapping's filter deletes events that come in an envelope
should_fail: [lost]
events: { count: 10, to: orders, body: '{"id": "{{id}}", "kind": "order"}' }
topics:
  orders:
    subscriptions: { to: inbox }
queues: { inbox: { dead_letter: { queue: dlq, max_receives: 5 } }, dlq: { retention: 14d } }
relay:
  from: inbox
  lambda: { filter: { body: { kind: [order] } } }
