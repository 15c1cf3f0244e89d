# Five layers make one duplicate each. A consumer that remembers ids for 10 seconds misses three.
name: A deduplication window shorter than the visibility timeout
should_fail: [duplicate_gap]
events: { rate: 1/s, for: 2m }
queues:
  orders: { visibility_timeout: 30s }
relay:
  from: orders
faults:
  # The producer sends a message again, so the queue has the event twice.
  - lost_ack: { target: orders, by: producer, at: 10s, times: 1 }
  # The relay publishes again.
  - lost_ack: { target: bus, at: 20s, times: 1 }
  # The last three each bring a message back after its visibility timeout.
  - outage: { target: orders, calls: delete, at: 30s, times: 1 }
  - redelivery: { target: orders, at: 40s, for: 1s }
  - crash: { target: relay, when: after_publish, at: 50s }
expect:
  duplicates: { min: 5, max: 5 }
  duplicate_gap: 10s
