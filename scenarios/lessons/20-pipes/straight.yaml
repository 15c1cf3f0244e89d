# A pipe retries a stream's batch until its records expire, and has nowhere to keep them.
name: A pipe from a stream loses what outlasts the stream
should_fail: [aged_out]
events: { count: 10, for: 10m }
streams: { clicks: { kind: kinesis } }
endpoints: { api: {} }
relay: { from: clicks, to: api, pipe: {} }
faults:
  - outage: { target: api, for: 2d }
