# Generated from the chart and ci/replicated-values.yaml by `make generate`. Do not edit.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: syncsleuth-watcher
  namespace: "syncsleuth"
  labels:
    app.kubernetes.io/name: syncsleuth
    syncsleuth.io/release: "syncsleuth"
    app.kubernetes.io/version: "0.1.0"
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: syncsleuth
      syncsleuth.io/release: "syncsleuth"
      app.kubernetes.io/component: watcher
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: syncsleuth-analyzer
  namespace: "syncsleuth"
  labels:
    app.kubernetes.io/name: syncsleuth
    syncsleuth.io/release: "syncsleuth"
    app.kubernetes.io/version: "0.1.0"
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: syncsleuth
      syncsleuth.io/release: "syncsleuth"
      app.kubernetes.io/component: analyzer
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: syncsleuth-console
  namespace: "syncsleuth"
  labels:
    app.kubernetes.io/name: syncsleuth
    syncsleuth.io/release: "syncsleuth"
    app.kubernetes.io/version: "0.1.0"
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: syncsleuth
      syncsleuth.io/release: "syncsleuth"
      app.kubernetes.io/component: console
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: syncsleuth-notifier
  namespace: "syncsleuth"
  labels:
    app.kubernetes.io/name: syncsleuth
    syncsleuth.io/release: "syncsleuth"
    app.kubernetes.io/version: "0.1.0"
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: syncsleuth
      syncsleuth.io/release: "syncsleuth"
      app.kubernetes.io/component: notifier
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: syncsleuth
  namespace: "syncsleuth"
  labels:
    app.kubernetes.io/name: syncsleuth
    syncsleuth.io/release: "syncsleuth"
    app.kubernetes.io/version: "0.1.0"
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: syncsleuth
  namespace: "syncsleuth"
  labels:
    app.kubernetes.io/name: syncsleuth
    syncsleuth.io/release: "syncsleuth"
    app.kubernetes.io/version: "0.1.0"
data:
  syncsleuth.yaml: |
    version: 1
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: syncsleuth
  labels:
    app.kubernetes.io/name: syncsleuth
    syncsleuth.io/release: "syncsleuth"
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [argoproj.io]
    resources: [applications, applicationsets, appprojects, rollouts]
    verbs: [get, list, watch]
  - apiGroups: ["batch"]
    resources: [jobs]
    verbs: [get, list, watch]
  - apiGroups: ["argoproj.io"]
    resources: [workflows]
    verbs: [get, list, watch]
  - apiGroups: ["tekton.dev"]
    resources: [pipelineruns]
    verbs: [get, list, watch]
  - apiGroups: ["tekton.dev"]
    resources: [taskruns]
    verbs: [get, list, watch]
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [get, list, watch]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [get, list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [ingresses]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [events, persistentvolumeclaims, pods, services]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [argocd-cm]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [namespaces, persistentvolumes]
    verbs: [get, list, watch]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: syncsleuth
  labels:
    app.kubernetes.io/name: syncsleuth
    syncsleuth.io/release: "syncsleuth"
    app.kubernetes.io/version: "0.1.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: syncsleuth
subjects:
  - kind: ServiceAccount
    name: syncsleuth
    namespace: "syncsleuth"
---
apiVersion: v1
kind: Service
metadata:
  name: syncsleuth
  namespace: "syncsleuth"
  labels:
    app.kubernetes.io/name: syncsleuth
    syncsleuth.io/release: "syncsleuth"
    app.kubernetes.io/version: "0.1.0"
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: syncsleuth
    syncsleuth.io/release: "syncsleuth"
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: syncsleuth-watcher
  namespace: "syncsleuth"
  labels:
    app.kubernetes.io/name: syncsleuth
    syncsleuth.io/release: "syncsleuth"
    app.kubernetes.io/version: "0.1.0"
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: syncsleuth
      syncsleuth.io/release: "syncsleuth"
      app.kubernetes.io/component: watcher
  template:
    metadata:
      labels:
        app.kubernetes.io/name: syncsleuth
        syncsleuth.io/release: "syncsleuth"
        app.kubernetes.io/version: "0.1.0"
        app.kubernetes.io/component: watcher
    spec:
      serviceAccountName: syncsleuth
      automountServiceAccountToken: true
      enableServiceLinks: false
      securityContext:
        fsGroup: 65532
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: syncsleuth
              syncsleuth.io/release: "syncsleuth"
              app.kubernetes.io/component: watcher
      containers:
        - name: syncsleuth
          image: "syncsleuth/syncsleuth:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - watcher
            - --http-listen=:8080
            - --log-format=json
            - --log-level=info
          env:
            - {name: SYNCSLEUTH_CLUSTER, value: "in-cluster"}
            - {name: SYNCSLEUTH_CONFIG, value: "/etc/syncsleuth/config/syncsleuth.yaml"}
            - {name: SYNCSLEUTH_NATS_CA, value: "/etc/syncsleuth/nats-ca/ca.crt"}
            - {name: SYNCSLEUTH_NATS_NKEY, value: "/etc/syncsleuth/nats/nats.nk"}
            - {name: SYNCSLEUTH_NATS_REPLICAS, value: "3"}
            - {name: SYNCSLEUTH_NATS_URL, value: "tls://nats.nats.svc:4222"}
            - {name: SYNCSLEUTH_PARTITION, value: "default"}
          ports:
            - {name: metrics, containerPort: 8080}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 50m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/syncsleuth/config, readOnly: true}
            - {name: nats, mountPath: /etc/syncsleuth/nats, readOnly: true}
            - {name: nats-ca, mountPath: /etc/syncsleuth/nats-ca, readOnly: true}
      volumes:
        - name: config
          configMap: {name: syncsleuth}
        - name: nats
          secret: {secretName: "nats-watcher"}
        - name: nats-ca
          secret: {secretName: "nats-ca"}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: syncsleuth-analyzer
  namespace: "syncsleuth"
  labels:
    app.kubernetes.io/name: syncsleuth
    syncsleuth.io/release: "syncsleuth"
    app.kubernetes.io/version: "0.1.0"
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: syncsleuth
      syncsleuth.io/release: "syncsleuth"
      app.kubernetes.io/component: analyzer
  template:
    metadata:
      labels:
        app.kubernetes.io/name: syncsleuth
        syncsleuth.io/release: "syncsleuth"
        app.kubernetes.io/version: "0.1.0"
        app.kubernetes.io/component: analyzer
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        fsGroup: 65532
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: syncsleuth
              syncsleuth.io/release: "syncsleuth"
              app.kubernetes.io/component: analyzer
      containers:
        - name: syncsleuth
          image: "syncsleuth/syncsleuth:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - analyzer
            - --http-listen=:8080
            - --log-format=json
            - --log-level=info
          env:
            - {name: SYNCSLEUTH_CONFIG, value: "/etc/syncsleuth/config/syncsleuth.yaml"}
            - {name: SYNCSLEUTH_NATS_CA, value: "/etc/syncsleuth/nats-ca/ca.crt"}
            - {name: SYNCSLEUTH_NATS_NKEY, value: "/etc/syncsleuth/nats/nats.nk"}
            - {name: SYNCSLEUTH_NATS_REPLICAS, value: "3"}
            - {name: SYNCSLEUTH_NATS_URL, value: "tls://nats.nats.svc:4222"}
          ports:
            - {name: metrics, containerPort: 8080}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 50m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/syncsleuth/config, readOnly: true}
            - {name: nats, mountPath: /etc/syncsleuth/nats, readOnly: true}
            - {name: nats-ca, mountPath: /etc/syncsleuth/nats-ca, readOnly: true}
      volumes:
        - name: config
          configMap: {name: syncsleuth}
        - name: nats
          secret: {secretName: "nats-analyzer"}
        - name: nats-ca
          secret: {secretName: "nats-ca"}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: syncsleuth-console
  namespace: "syncsleuth"
  labels:
    app.kubernetes.io/name: syncsleuth
    syncsleuth.io/release: "syncsleuth"
    app.kubernetes.io/version: "0.1.0"
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: syncsleuth
      syncsleuth.io/release: "syncsleuth"
      app.kubernetes.io/component: console
  template:
    metadata:
      labels:
        app.kubernetes.io/name: syncsleuth
        syncsleuth.io/release: "syncsleuth"
        app.kubernetes.io/version: "0.1.0"
        app.kubernetes.io/component: console
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        fsGroup: 65532
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: syncsleuth
              syncsleuth.io/release: "syncsleuth"
              app.kubernetes.io/component: console
      containers:
        - name: syncsleuth
          image: "syncsleuth/syncsleuth:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - console
            - --http-listen=:8080
            - --log-format=json
            - --log-level=info
          env:
            - {name: SYNCSLEUTH_CONFIG, value: "/etc/syncsleuth/config/syncsleuth.yaml"}
            - {name: SYNCSLEUTH_CONSOLE_DIR, value: "/console"}
            - {name: SYNCSLEUTH_NATS_CA, value: "/etc/syncsleuth/nats-ca/ca.crt"}
            - {name: SYNCSLEUTH_NATS_NKEY, value: "/etc/syncsleuth/nats/nats.nk"}
            - {name: SYNCSLEUTH_NATS_REPLICAS, value: "3"}
            - {name: SYNCSLEUTH_NATS_URL, value: "tls://nats.nats.svc:4222"}
          ports:
            - {name: metrics, containerPort: 8080}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 20m
              memory: 64Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/syncsleuth/config, readOnly: true}
            - {name: nats, mountPath: /etc/syncsleuth/nats, readOnly: true}
            - {name: nats-ca, mountPath: /etc/syncsleuth/nats-ca, readOnly: true}
            - {name: console, mountPath: /console}
      volumes:
        - name: config
          configMap: {name: syncsleuth}
        - name: nats
          secret: {secretName: "nats-console"}
        - name: nats-ca
          secret: {secretName: "nats-ca"}
        - name: console
          emptyDir: {}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: syncsleuth-notifier
  namespace: "syncsleuth"
  labels:
    app.kubernetes.io/name: syncsleuth
    syncsleuth.io/release: "syncsleuth"
    app.kubernetes.io/version: "0.1.0"
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: syncsleuth
      syncsleuth.io/release: "syncsleuth"
      app.kubernetes.io/component: notifier
  template:
    metadata:
      labels:
        app.kubernetes.io/name: syncsleuth
        syncsleuth.io/release: "syncsleuth"
        app.kubernetes.io/version: "0.1.0"
        app.kubernetes.io/component: notifier
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        fsGroup: 65532
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: syncsleuth
              syncsleuth.io/release: "syncsleuth"
              app.kubernetes.io/component: notifier
      containers:
        - name: syncsleuth
          image: "syncsleuth/syncsleuth:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - notifier
            - --http-listen=:8080
            - --log-format=json
            - --log-level=info
          env:
            - {name: SYNCSLEUTH_CONFIG, value: "/etc/syncsleuth/config/syncsleuth.yaml"}
            - {name: SYNCSLEUTH_NATS_CA, value: "/etc/syncsleuth/nats-ca/ca.crt"}
            - {name: SYNCSLEUTH_NATS_NKEY, value: "/etc/syncsleuth/nats/nats.nk"}
            - {name: SYNCSLEUTH_NATS_REPLICAS, value: "3"}
            - {name: SYNCSLEUTH_NATS_URL, value: "tls://nats.nats.svc:4222"}
          envFrom:
            - secretRef: {name: "syncsleuth-slack"}
          ports:
            - {name: metrics, containerPort: 8080}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 10m
              memory: 64Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/syncsleuth/config, readOnly: true}
            - {name: nats, mountPath: /etc/syncsleuth/nats, readOnly: true}
            - {name: nats-ca, mountPath: /etc/syncsleuth/nats-ca, readOnly: true}
      volumes:
        - name: config
          configMap: {name: syncsleuth}
        - name: nats
          secret: {secretName: "nats-notifier"}
        - name: nats-ca
          secret: {secretName: "nats-ca"}
