# The function cannot read the object, and Lambda gives up after three tries. The object is still
# there, but nothing will ever look at it again.
name: A notification straight to a function is lost with its third try
should_fail: [lost]
events: { count: 10, to: uploads }
buckets:
  uploads:
    notify: { to: relay }
relay: { name: relay }
faults:
  - outage: { target: uploads, calls: receive, for: 1h }
