# A failed task is left in the queue, so SQS moves it to the dead-letter queue.
name: A Celery worker that keeps failed tasks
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
    KEEP_FAILED_TASKS: true
faults:
  - outage: { target: bus }
expect:
  healthy_parked: any
