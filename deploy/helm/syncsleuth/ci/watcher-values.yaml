mode: watcher
cluster: staging
nats:
  url: tls://nats.example.com:4222
  auth: nkey
watcher:
  natsSecret: nats-watcher
