# The bus answers 503 for longer than the actor retries. The broker makes `orders_dlq` itself.
#
# With requirements-broken.txt the broker deletes an exhausted message, and counts on a redrive
# policy that a deleted message never meets. With requirements.txt it sends the message there.
name: A Dramatiq actor that runs out of retries
events: { count: 3 }
queues:
  orders: { retention: 14d }
producer:
  run: [python3, tasks.py]
relay:
  from: orders
  worker: { replicas: 1 }
  run: [python3, -m, dramatiq, tasks, --processes, 1]
  env: { BUS_URL: "{{bus.url}}/events" }
faults:
  - outage: { target: bus }
expect:
  healthy_parked: any
