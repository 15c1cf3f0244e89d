# Poison does not loop for ever. The redrive tries it on every pass, and when the queue's retention
# ends SQS deletes it without a word. The fix is `rejects_to`: see poison-parked.yaml.
name: Poison with no discard path expires
should_fail: [aged_out]
events: { rate: 5/s, for: 2m }
streams:
  orders: {}
queues:
  dlq: { retention: 4d }
relay:
  from: orders
  dead_letter_to: dlq
redrive:
  from: dlq
  cron: { every: 1h }
faults:
  - poison: { count: 5 }
expect:
  delivered: { min: 595, max: 595 }
