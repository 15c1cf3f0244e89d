# With a queue of its own, each branch waits out its own outage.
name: A queue for each subscriber keeps both branches
events: { count: 20, for: 10m, to: orders }
topics:
  orders:
    subscriptions:
      - { to: billing }
      - { to: mails }
queues:
  billing: {}
  mails: {}
tables: { invoices: {} }
endpoints: { mail: {} }
relay:
  - { name: biller, from: billing, to: invoices }
  - { name: mailer, from: mails, to: mail }
faults:
  - outage: { target: mail, at: 5m, for: 1h }
