# SNS is done once Lambda has queued the event, and Lambda tries three times in three minutes. Billing
# has every order, and that does nothing for the ten e-mails that were never sent.
name: A function straight on a topic loses its own branch
should_fail: [lost]
events: { count: 20, for: 10m, to: orders }
topics:
  orders:
    subscriptions:
      - { to: billing }
      - { to: mailer }
queues:
  billing: {}
tables: { invoices: {} }
endpoints: { mail: {} }
relay:
  - { name: biller, from: billing, to: invoices }
  - { name: mailer, to: mail }
faults:
  - outage: { target: mail, at: 5m, for: 1h }
