# A dead letter goes back to the one subscriber that it was for.
name: A redrive to the subscriber repeats nothing
events: { count: 10, to: orders }
topics:
  orders:
    subscriptions:
      - { to: ledger }
      - { to: mail, dead_letter: dlq }
queues: { dlq: { retention: 14d } }
endpoints: { ledger: {}, mail: {} }
redrive: { from: dlq, to: mail, cron: { every: 2h } }
faults:
  - outage: { target: mail, for: 1h }
