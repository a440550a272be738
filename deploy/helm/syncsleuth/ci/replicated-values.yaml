mode: replicated
nats:
  url: tls://nats.nats.svc:4222
  caSecret: nats-ca
watcher:
  natsSecret: nats-watcher
analyzer:
  natsSecret: nats-analyzer
notifier:
  natsSecret: nats-notifier
  secret: syncsleuth-slack
console:
  natsSecret: nats-console
podDisruptionBudget:
  enabled: true
