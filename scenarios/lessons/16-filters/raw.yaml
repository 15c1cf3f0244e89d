# With raw delivery the body is the event, as the filter expects.
name: Raw delivery lets a mapping's filter see the event
events: { count: 10, to: orders, body: '{"id": "{{id}}", "kind": "order"}' }
topics:
  orders:
    subscriptions: { to: inbox, raw: true }
queues: { inbox: { dead_letter: { queue: dlq, max_receives: 5 } }, dlq: { retention: 14d } }
relay:
  from: inbox
  lambda: { filter: { body: { kind: [order] } } }
