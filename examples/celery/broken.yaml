# With acks_late alone, a task that is out of retries is deleted, and never dead-lettered.
name: A Celery worker with acks_late
events: { count: 3 }
queues:
  orders: { visibility_timeout: 3s, dead_letter: { queue: dlq, max_receives: 2 } }
  dlq: { retention: 14d }
producer:
  run: [python3, tasks.py]
  env: { QUEUE_URL: "{{queues.orders.url}}" }
relay:
  from: orders
  worker: { replicas: 1 }
  run: [python3, -m, celery, --app=tasks, worker, --concurrency=2]
  env:
    QUEUE_URL: "{{queues.orders.url}}"
    BUS_URL: "{{bus.url}}/events"
faults:
  - outage: { target: bus }
expect:
  healthy_parked: any
