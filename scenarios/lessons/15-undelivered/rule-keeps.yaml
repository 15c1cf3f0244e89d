# After its day the event goes to a queue, which keeps it for two weeks.
name: A target's dead-letter queue outlasts the weekend
events: { count: 10, for: 10m, to: shop }
event_buses:
  shop:
    rules:
      targets: { to: partner, dead_letter: undelivered }
endpoints: { partner: {} }
queues: { undelivered: { retention: 14d } }
redrive: { from: undelivered, to: partner, cron: { every: 1h } }
faults:
  - outage: { target: partner, for: 3d }
