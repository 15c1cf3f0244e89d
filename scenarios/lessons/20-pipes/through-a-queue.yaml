# The first pipe only moves the records to a queue, where they can wait for two weeks.
name: Two pipes with a queue between outlast the stream
events: { count: 10, for: 10m }
streams: { clicks: { kind: kinesis } }
endpoints: { api: {} }
queues: { buffer: { retention: 14d, visibility_timeout: 15m } }
relay:
  - { name: drain, from: clicks, to: buffer, pipe: { input_path: $.data } }
  - { name: deliver, from: buffer, to: api, pipe: { input_path: $.body } }
faults:
  - outage: { target: api, for: 2d }
