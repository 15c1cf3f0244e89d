# Only the mail subscriber missed these, but a redrive to the topic gives them to everyone again.
name: A redrive to the topic repeats every other branch
should_fail: [duplicates]
events: { count: 10, to: orders }
topics:
  orders:
    subscriptions:
      - { to: ledger }
      - { to: mail, dead_letter: dlq }
queues: { dlq: { retention: 14d } }
endpoints: { ledger: {}, mail: {} }
redrive: { from: dlq, to: orders, cron: { every: 2h } }
faults:
  - outage: { target: mail, for: 1h }
