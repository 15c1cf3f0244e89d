# A deployment replaces the mapping, and the new one starts at the end of the stream. The three
# changes that were made in between are never read.
name: A mapping that starts at the latest record skips a deployment
should_fail: [lost]
events: { count: 20, for: 20m }
tables: { orders: {}, search: {} }
streams: { changes: { table: orders } }
relay:
  from: changes
  to: search
  lambda: { starting_position: latest }
faults:
  - pause: { target: relay, at: 5m, for: 3m, recreate: true }
