# Kinesis takes records of up to 10 MiB and keeps each key in order. SQS takes 1 MiB, and a failed
# message comes back behind later ones.
name: A queue after Kinesis loses large records, and the order
should_fail: [lost, out_of_order]
events: { rate: 1/s, for: 2m, keys: 2 }
streams:
  orders: { kind: kinesis, max_size: 10MiB }
queues:
  buffer: {}
relay:
  - name: forwarder
    from: orders
    to: buffer
    lambda: { max_retries: 2, bisect: true, report_item_failures: true }
  - name: publisher
    from: buffer
    lambda: { report_item_failures: true }
bus: { max_size: 10MiB }
faults:
  - poison: { count: 3, kind: oversized, size: 2MiB, at: 1m }
  - outage: { target: bus, at: 20s, for: 5s }
expect:
  out_of_order: 0
