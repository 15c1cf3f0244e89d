# The destination gets one pointer for each batch of 100, and no data. The redrive reads the records
# again, which works only while the stream has them: try --set faults.0.outage.for=25h.
name: A stream's failure destination gets only pointers
events: { count: 1000 }
streams:
  orders: {}
queues:
  dlq: { retention: 14d }
relay:
  from: orders
  lambda: { max_retries: 2, on_failure: dlq }
redrive:
  from: dlq
  cron: { every: 15m }
faults:
  - outage: { target: bus, for: 10m }
expect:
  dead_lettered: { min: 100% }
  peak_depth: { min: 10, max: 10 }
