# Puts a watcher on every cluster that Argo CD manages, except its own, where the chart runs in mode replicated.
# Each cluster needs a Secret syncsleuth/nats-watcher whose key nats.nk is the seed of a NATS user of its own. That user
# may publish under that cluster's name only (docs/nats.md).
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata:
  name: syncsleuth-watchers
  namespace: argocd
spec:
  goTemplate: true
  goTemplateOptions: [missingkey=error]
  generators:
    - clusters:
        selector:
          # Argo CD's own cluster has no Secret unless someone has edited it, so this leaves it out.
          matchLabels: {argocd.argoproj.io/secret-type: cluster}
  template:
    metadata:
      name: "syncsleuth-{{ .nameNormalized }}"
    spec:
      project: default
      source:
        repoURL: https://github.com/syncsleuth/syncsleuth
        targetRevision: v0.1.0
        path: deploy/helm/syncsleuth
        helm:
          releaseName: syncsleuth
          valuesObject:
            mode: watcher
            cluster: "{{ .name }}"
            nats:
              url: tls://nats.example.com:4222
            watcher:
              natsSecret: nats-watcher
      destination:
        name: "{{ .name }}"
        namespace: syncsleuth
      syncPolicy:
        automated: {prune: true, selfHeal: true}
        syncOptions: [CreateNamespace=true]
