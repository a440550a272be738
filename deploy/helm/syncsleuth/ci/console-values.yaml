config:
  console:
    url: https://syncsleuth.example.com
    oidc:
      issuer: https://argocd.example.com/api/dex
      clientID: syncsleuth
    extension: {}
    access:
      - groups: [platform]
        projects: ["*"]
      - groups: [payments]
        projects: [payments, "payments-*"]
console:
  secret: syncsleuth-console
  ingress:
    enabled: true
    tlsSecret: syncsleuth-tls
networkPolicy:
  enabled: true
  consoleFrom:
    - namespaceSelector:
        matchExpressions:
          - {key: kubernetes.io/metadata.name, operator: In, values: [argocd, ingress]}
