# A queue keeps the notification until the object can be read.
name: A notification in a queue waits for its object
events: { count: 10, to: uploads }
buckets:
  uploads:
    notify: { to: inbox }
queues: { inbox: {} }
relay: { from: inbox }
faults:
  - outage: { target: uploads, calls: receive, for: 1h }
