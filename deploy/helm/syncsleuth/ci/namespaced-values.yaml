watcher:
  namespaces: [argocd, default]
single:
  persistence:
    enabled: false
