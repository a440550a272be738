{{- range include "syncsleuth.workloads" . | fromJsonArray }}
{{- $embedded := eq .command "run" }}
---
apiVersion: apps/v1
kind: {{ $embedded | ternary "StatefulSet" "Deployment" }}
metadata:
  name: {{ .name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "syncsleuth.labels" $ | nindent 4 }}
spec:
  replicas: {{ and .console (not .sharesConsole) | ternary 1 (.values.replicas | default 1) }}
  selector:
    matchLabels:
      {{- include "syncsleuth.selector" $ | nindent 6 }}
      app.kubernetes.io/component: {{ .command }}
  template: {{- include "syncsleuth.pod" (list $ .) | nindent 4 }}
  {{- if $embedded }}
  serviceName: {{ .name }}
  {{- /* Under the default policy, a pod that a bad setting keeps from starting is never replaced by the corrected one. */}}
  podManagementPolicy: Parallel
  {{- if .values.persistence.enabled }}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .values.persistence.storageClass }}
        storageClassName: {{ . | quote }}
        {{- end }}
        resources:
          requests: {storage: {{ .values.persistence.size }}}
  {{- end }}
  {{- end }}
{{- end }}
