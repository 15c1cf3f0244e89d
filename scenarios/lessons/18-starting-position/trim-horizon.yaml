# The new mapping reads all that the stream has. The table absorbs what it has had before.
name: A mapping that starts at the oldest record only repeats
events: { count: 20, for: 20m }
tables: { orders: {}, search: {} }
streams: { changes: { table: orders } }
relay:
  from: changes
  to: search
  lambda: { starting_position: trim_horizon }
faults:
  - pause: { target: relay, at: 5m, for: 3m, recreate: true }
