# A topic keeps nothing. With no subscriber, Lambda's write succeeds and the event is gone.
name: A failure topic with no subscriber loses the event
should_fail: [lost]
events: { count: 10 }
topics:
  failures: {}
relay:
  lambda: { on_failure: failures }
faults:
  - outage: { target: bus, for: 1h }
