# Installs syncsleuth beside Argo CD. Create the Secret syncsleuth-slack in its namespace first.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: syncsleuth
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://github.com/syncsleuth/syncsleuth
    targetRevision: v0.1.0
    path: deploy/helm/syncsleuth
    helm:
      valuesObject:
        notifier:
          secret: syncsleuth-slack
  destination:
    server: https://kubernetes.default.svc
    namespace: syncsleuth
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [CreateNamespace=true]
