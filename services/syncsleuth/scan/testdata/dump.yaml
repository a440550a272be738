apiVersion: v1
items:
- apiVersion: batch/v1
  kind: Job
  metadata:
    creationTimestamp: "2026-01-02T12:00:00Z"
    labels:
      app.kubernetes.io/instance: shop
      executor: curl-executor
      test-name: api-smoke
      test-type: curl-test
    name: 661036dd
    namespace: shop
    resourceVersion: "810"
    uid: 0c0c5b0e-6c57-4f0a-9a53-0d3f1f7d0001
  spec:
    backoffLimit: 0
    template:
      spec:
        containers:
        - image: kubeshop/testkube-curl-executor:1.17.15
          name: 661036dd
  status:
    active: 1
    startTime: "2026-01-02T12:00:00Z"
- apiVersion: argoproj.io/v1alpha1
  kind: Application
  metadata:
    creationTimestamp: "2026-01-01T09:00:00Z"
    name: shop
    namespace: argocd
    resourceVersion: "812"
    uid: 0c0c5b0e-6c57-4f0a-9a53-0d3f1f7d0002
  spec:
    destination:
      namespace: shop
      server: https://kubernetes.default.svc
    project: default
    source:
      path: app
      repoURL: https://git.example.com/shop.git
    syncPolicy:
      automated:
        prune: true
  status:
    controllerNamespace: argocd
    reconciledAt: "2026-01-02T12:00:01Z"
    resources:
    - group: batch
      kind: Job
      name: 661036dd
      namespace: shop
      requiresPruning: true
      status: OutOfSync
    - group: tests.testkube.io
      kind: Test
      name: api-smoke
      namespace: shop
      status: Synced
    sync:
      status: OutOfSync
- apiVersion: v1
  data:
    url: https://argocd.example.com
  kind: ConfigMap
  metadata:
    name: argocd-cm
    namespace: argocd
- apiVersion: apps/v1
  kind: StatefulSet
  metadata:
    labels:
      app.kubernetes.io/name: argocd-application-controller
    name: argocd-application-controller
    namespace: argocd
  spec:
    template:
      spec:
        containers:
        - image: quay.io/argoproj/argocd:v2.11.2
          name: argocd-application-controller
kind: List
metadata:
  resourceVersion: ""
