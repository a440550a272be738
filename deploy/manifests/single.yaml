# Generated from the chart and ci/single-values.yaml by `make generate`. Do not edit.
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
kind: StatefulSet
metadata:
  name: syncsleuth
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
      app.kubernetes.io/component: run
  template:
    metadata:
      labels:
        app.kubernetes.io/name: syncsleuth
        syncsleuth.io/release: "syncsleuth"
        app.kubernetes.io/version: "0.1.0"
        app.kubernetes.io/component: run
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
      containers:
        - name: syncsleuth
          image: "syncsleuth/syncsleuth:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - run
            - --http-listen=:8080
            - --log-format=json
            - --log-level=info
          env:
            - {name: SYNCSLEUTH_CLUSTER, value: "in-cluster"}
            - {name: SYNCSLEUTH_CONFIG, value: "/etc/syncsleuth/config/syncsleuth.yaml"}
            - {name: SYNCSLEUTH_CONSOLE_DIR, value: "/console"}
            - {name: SYNCSLEUTH_DATA_DIR, value: "/data"}
            - {name: SYNCSLEUTH_PARTITION, value: "default"}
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
              cpu: 100m
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/syncsleuth/config, readOnly: true}
            - {name: console, mountPath: /console}
            - {name: data, mountPath: /data}
      volumes:
        - name: config
          configMap: {name: syncsleuth}
        - name: console
          emptyDir: {}
  serviceName: syncsleuth
  podManagementPolicy: Parallel
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
