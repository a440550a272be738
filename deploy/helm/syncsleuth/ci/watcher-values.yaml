mode: watcher
cluster: staging
nats:
  url: tls://nats.example.com:4222
watcher:
  natsSecret: nats-watcher
