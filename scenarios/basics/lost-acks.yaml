# The bus stores an event and the reply is lost. The relay cannot tell that from a failure, so it
# sends the event again: one duplicate for each lost reply, and no setting can prevent it.
name: Lost acknowledgements make duplicates
events: { rate: 10/s, for: 1m }
queues:
  orders: {}
relay:
  from: orders
  lambda: { report_item_failures: true }
faults:
  - lost_ack: { target: bus, share: 10%, times: 25 }
expect:
  delivered: { min: 100% }
  duplicates: { min: 25, max: 25 }
