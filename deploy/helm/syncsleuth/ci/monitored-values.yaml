serviceMonitor:
  enabled: true
  labels: {release: prometheus}
