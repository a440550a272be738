# Each place where a cluster keeps a secret holds "hunter" and a digit.
apiVersion: v1
kind: ConfigMap
metadata: {namespace: argocd, name: argocd-cm}
data: {url: "https://bob:hunter1@argocd.example.com", dex.config: "clientSecret: hunter2", installationID: a}
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: shop
  name: settings
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: '{"kind":"ConfigMap","metadata":{"name":"settings"},"data":{"a":"hunter3"}}'
    example.com/note: hunter4
    syncsleuth.io/slack-channel: shop,https://hooks.slack.com/services/T/B/hunter5
data: {a: hunter3}
---
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: shop, name: api}
spec: {template: {spec: {containers: [{name: api, env: [{name: A, value: hunter1}]}]}}}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {namespace: argocd, name: shop}
spec:
  source: &source
    repoURL: https://hunter1@git.example.com/shop.git
    helm: {values: "a: hunter2", valuesObject: {name: hunter3}, parameters: [{name: a, value: hunter4}]}
    plugin: {env: [{name: A, value: hunter5}]}
operation: {info: [{name: a, value: hunter6}], sync: {manifests: [hunter7], source: *source}}
status:
  history: [{source: *source}]
  sync: {status: OutOfSync, comparedTo: {source: *source}}
  conditions:
    - {type: ComparisonError, message: "`helm template . --set a=hunter4` failed"}
    - {type: SyncError, message: "failed: bad value hunter8"}
  operationState:
    phase: Failed
    message: "one or more objects failed to apply, reason: bad value hunter8"
    syncResult:
      source: *source
      resources: [{kind: Secret, name: db, status: SyncFailed, message: bad value hunter8}]
---
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {namespace: argocd, name: shops}
spec:
  generators: [{matrix: {generators: [{list: {elements: [{name: hunter1}]}}]}}]
  template: {spec: {project: retail, source: {helm: {values: hunter2}}}}
---
apiVersion: batch/v1
kind: Job
metadata: {namespace: shop, name: run, labels: {testkube.io/resource: run, testkube.io/root: run}}
spec:
  template:
    metadata:
      annotations:
        testkube.io/signature: '[{"ref":"r1"}]'
        testkube.io/config: '{"w":{"w":"smoke"},"W":{"C":{"a":"hunter1"}}}'
        testkube.io/spec: '[[{"_":{}},{"c":{"c":{"args":["hunter2"]}}},{"E":"r1"}]]'
    spec:
      containers:
        - {name: "1", command: [hunter3], args: [hunter4], env: [{name: TK_C_KEY, value: hunter5}, {name: TK_WF, value: smoke}]}
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {namespace: shop, name: e2e}
spec: {arguments: {parameters: [{name: a, value: hunter1}]}, templates: [{script: {source: hunter2}}]}
status:
  phase: Running
  nodes:
    n1: {id: n1, displayName: test, type: Pod, phase: Failed, inputs: {parameters: [{value: hunter1}]}, outputs: {exitCode: "1", result: hunter3}}
---
apiVersion: tekton.dev/v1
kind: TaskRun
metadata: {namespace: shop, name: unit}
spec: {params: [{name: a, value: hunter1}], taskRef: {name: unit}}
status:
  results: [{name: a, value: hunter2}]
  taskSpec: {steps: [{name: test, script: hunter3}]}
  steps: [{name: test, terminated: {exitCode: 0, message: '[{"key":"a","value":"hunter2","type":1}]'}}]
---
apiVersion: cache.example.com/v1
kind: Cache
metadata: {namespace: shop, name: sessions}
spec: {name: hunter1}
