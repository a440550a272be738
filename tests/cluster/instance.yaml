apiVersion: v1
kind: Namespace
metadata:
  name: {{.Namespace}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{.Namespace}}-components
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: system:serviceaccounts:{{.Namespace}}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
  labels: {app.kubernetes.io/name: argocd-cm, app.kubernetes.io/part-of: argocd}
data:
  url: https://{{.Namespace}}.example.com
  admin.enabled: "false"
  accounts.syncsleuth: apiKey
  accounts.oncall: apiKey
  {{if .SetLabel}}application.resourceTrackingMethod: label{{end}}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-rbac-cm
  labels: {app.kubernetes.io/name: argocd-rbac-cm, app.kubernetes.io/part-of: argocd}
data:
  policy.csv: |
    p, syncsleuth, applications, get, */*, allow
    g, oncall, role:admin
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-notifications-cm
  labels: {app.kubernetes.io/name: argocd-notifications-controller, app.kubernetes.io/part-of: argocd}
---
apiVersion: v1
kind: Secret
metadata:
  name: argocd-secret
  labels: {app.kubernetes.io/name: argocd-secret, app.kubernetes.io/part-of: argocd}
stringData:
  server.secretkey: "{{.SecretKey}}"
  accounts.syncsleuth.tokens: '[{"id":"tests","iat":1}]'
  accounts.oncall.tokens: '[{"id":"tests","iat":1}]'
---
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata:
  name: default
spec:
  sourceRepos: ["*"]
  destinations: [{server: "*", namespace: "*"}]
  clusterResourceWhitelist: [{group: "*", kind: "*"}]
---
# The controller is a local process. This object exists so that its version can be read, as on a real cluster.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: argocd-application-controller
  labels:
    app.kubernetes.io/component: application-controller
    app.kubernetes.io/name: argocd-application-controller
    app.kubernetes.io/part-of: argocd
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: argocd-application-controller}
  template:
    metadata:
      labels: {app.kubernetes.io/name: argocd-application-controller}
    spec:
      containers:
        - name: argocd-application-controller
          image: quay.io/argoproj/argocd:{{.Version}}
