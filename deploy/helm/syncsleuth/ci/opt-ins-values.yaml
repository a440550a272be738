partition: europe
watcher:
  readLogs: true
  readObjects:
    enabled: true
  argocd:
    url: https://argocd-server.argocd.svc
    tokenSecret: syncsleuth-argocd
    caSecret: syncsleuth-argocd-ca
  ingest:
    tokenSecret: syncsleuth-ingest
    tlsSecret: syncsleuth-ingest-tls
networkPolicy:
  enabled: true
  metricsFrom:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 443, protocol: TCP}, {port: 6443, protocol: TCP}]
env:
  - {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: "http://collector.monitoring.svc:4318"}
nodeSelector: {kubernetes.io/os: linux}
tolerations:
  - {key: CriticalAddonsOnly, operator: Exists}
