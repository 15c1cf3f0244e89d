# EventBridge retries a target for a day at most. A weekend is longer.
name: A rule's target with no dead-letter queue gives up in a day
should_fail: [aged_out]
events: { count: 10, for: 10m, to: shop }
event_buses:
  shop:
    rules:
      targets: { to: partner }
endpoints: { partner: {} }
faults:
  - outage: { target: partner, for: 3d }
