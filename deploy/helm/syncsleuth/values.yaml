# single:     one pod with all four services, an embedded NATS server and a volume
# replicated: a Deployment for each service, on the NATS cluster at nats.url
# watcher:    the watcher alone, for a workload cluster that reports to nats.url
mode: single

# This cluster's name in findings and subjects. Each cluster on one NATS needs its own.
cluster: in-cluster
# The group of clusters that it belongs to: an Argo CD hub and what that manages.
partition: default

# The configuration file (docs/configuration.md). The services pick up a change without a restart.
config: {}

image:
  repository: syncsleuth/syncsleuth
  # The default is the chart's appVersion.
  tag: ""
  # sha256:…, which wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Not used in mode single.
nats:
  url: ""
  # Copies of each stream and bucket. It may not exceed the number of NATS servers.
  replicas: 3
  # What each service's natsSecret holds: nkey (a seed, key nats.nk), creds (key nats.creds), or certificate (keys
  # tls.crt and tls.key).
  auth: nkey
  # A Secret whose key ca.crt signs the servers' certificates.
  caSecret: ""

# The pod of mode single.
single:
  resources:
    requests: {cpu: 100m, memory: 256Mi}
  persistence:
    # Without a volume, a new pod forgets its findings and announces the open ones again.
    enabled: true
    # The activity stream may use all but 4 GiB of it (docs/nats.md). Kubernetes refuses a new size in an upgrade.
    size: 10Gi
    storageClass: ""

# In each service's section, replicas, resources and natsSecret do not apply to mode single.
watcher:
  replicas: 2
  resources:
    requests: {cpu: 50m, memory: 128Mi}
  natsSecret: ""
  # Watch only these namespaces, through a Role in each and no ClusterRole. Include Argo CD's own.
  namespaces: []
  # Allow reading pod logs. config.logs says which runs' and crashed containers' logs are read.
  readLogs: false
  # Read the metadata of objects of further kinds that Argo CD self-heals, would prune or is deleting. That names the
  # field and the manager behind a sync loop, and the finalizer that holds a deletion. List any kinds beyond those that
  # the watcher always may read.
  readObjects:
    enabled: false
    rules:
      - apiGroups: [""]
        resources: [serviceaccounts]
      - apiGroups: [networking.k8s.io]
        resources: [networkpolicies]
      - apiGroups: [policy]
        resources: [poddisruptionbudgets]
  # From Argo CD's API, read the diff of a looping object, and the failing workloads of clusters that have no watcher.
  argocd:
    url: ""
    # A Secret whose key `token` holds an Argo CD token that may get Applications.
    tokenSecret: ""
    # A Secret whose key ca.crt signs Argo CD's certificate.
    caSecret: ""
  # Receive webhooks and the audit log over HTTP (docs/ingest.md).
  ingest:
    # A Secret whose key `token` holds the token that senders must present. Naming one turns ingest on.
    tokenSecret: ""
    # A Secret with tls.crt and tls.key.
    tlsSecret: ""
    serviceType: ClusterIP

analyzer:
  replicas: 2
  resources:
    requests: {cpu: 50m, memory: 128Mi}
  natsSecret: ""

notifier:
  replicas: 2
  resources:
    requests: {cpu: 10m, memory: 64Mi}
  natsSecret: ""
  # A Secret whose keys become the notifier's environment: SLACK_BOT_TOKEN and SLACK_CHANNEL, or SLACK_WEBHOOK_URL,
  # SLACK_APP_TOKEN for the buttons, and any variable that config names.
  secret: ""
  # Variables that each come from one key of a Secret, for config's tokenFrom, urlFrom and routingKeyFrom to name:
  #   SLACK_APP_TOKEN: {name: slack-app, key: token}
  #   GITHUB_TOKEN: {name: github, key: token}
  #   TEAMS_URL: {name: teams, key: url}
  #   PAGERDUTY_ROUTING_KEY: {name: pagerduty, key: routing-key}
  secretKeys: {}
  # Secrets to mount at /etc/syncsleuth/secrets/NAME. A token in a file can rotate without a restart.
  secretFiles: []

# Who may reach the console is set in config.console (docs/console-setup.md). Without oidc, proxy or extension there,
# it listens only inside its pod, for kubectl port-forward.
console:
  enabled: true
  # A console that listens only inside its pod has one replica, since each pod has its own sign-in link.
  replicas: 2
  resources:
    requests: {cpu: 20m, memory: 64Mi}
  # If the analyzer has a natsSecret, there is no console until it has one too.
  natsSecret: ""
  # A Secret whose keys become the console's environment: SYNCSLEUTH_OIDC_CLIENT_SECRET and SYNCSLEUTH_SESSION_KEY, or
  # SYNCSLEUTH_PROXY_SECRET, and SYNCSLEUTH_EXTENSION_SECRET.
  secret: ""
  # A Secret whose key ca.crt signs the OIDC provider's certificate.
  caSecret: ""
  # The settings of the emptyDir that holds the index, such as sizeLimit. Each new pod builds it from the streams.
  indexVolume: {}
  # The host is that of config.console.url.
  ingress:
    enabled: false
    className: ""
    annotations: {}
    # A Secret with tls.crt and tls.key. Without one, the Ingress controller's default certificate is used.
    tlsSecret: ""

rbac:
  create: true

serviceAccount:
  create: true
  # The default is the release's full name. Only a pod that runs the watcher gets its token.
  name: ""
  annotations: {}

networkPolicy:
  enabled: false
  # NetworkPolicy peers that may reach the metrics, ingest and console ports. An empty list admits anyone.
  metricsFrom: []
  ingestFrom: []
  consoleFrom: []
  # NetworkPolicy egress rules. An empty list leaves egress open. Allow DNS, the API server, NATS, the destinations,
  # the Git hosts and the OIDC provider.
  egress: []

# Lets a drain evict one pod of each service at a time.
podDisruptionBudget:
  enabled: false

# Needs the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

# The rest applies to every pod.
logLevel: info
# More variables, such as OTEL_EXPORTER_OTLP_ENDPOINT or HTTPS_PROXY, as a container's env lists them.
env: []
volumes: []
volumeMounts: []
podAnnotations: {}
podLabels: {}
# On OpenShift, set runAsUser, runAsGroup and fsGroup to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
