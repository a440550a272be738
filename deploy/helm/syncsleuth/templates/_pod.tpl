{{/* The pod template of one workload. It takes a list of the root context and the workload. */}}
{{- define "syncsleuth.pod" -}}
{{- $root := first . -}}
{{- $workload := last . -}}
{{- $v := $root.Values -}}
{{- $embedded := eq $workload.command "run" -}}
{{- $secrets := dict
  "nats" $workload.values.natsSecret
  "nats-ca" $v.nats.caSecret
  "ingest-tls" (and $workload.ingests $v.watcher.ingest.tlsSecret) -}}
metadata:
  labels:
    {{- include "syncsleuth.labels" $root | nindent 4 }}
    app.kubernetes.io/component: {{ $workload.command }}
    {{- with $v.podLabels }}{{ toYaml . | nindent 4 }}{{ end }}
  {{- with $v.podAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- if $workload.watches }}
  serviceAccountName: {{ include "syncsleuth.serviceAccount" $root }}
  {{- end }}
  automountServiceAccountToken: {{ $workload.watches }}
  {{- /* Service links would put SYNCSLEUTH_* variables in the environment, where they read as flags. */}}
  enableServiceLinks: false
  securityContext: {{- toYaml $v.podSecurityContext | nindent 4 }}
  {{- with $v.image.pullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ . | quote }}
    {{- end }}
  {{- end }}
  {{- range $key, $value := pick $v "affinity" "nodeSelector" "priorityClassName" "tolerations" }}
  {{- if $value }}{{ dict $key $value | toYaml | nindent 2 }}{{ end }}
  {{- end }}
  {{- if not $embedded }}
  topologySpreadConstraints:
    - topologyKey: kubernetes.io/hostname
      maxSkew: 1
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels:
          {{- include "syncsleuth.selector" $root | nindent 10 }}
          app.kubernetes.io/component: {{ $workload.command }}
  {{- end }}
  containers:
    - name: syncsleuth
      {{- if $v.image.digest }}
      image: {{ printf "%s@%s" $v.image.repository $v.image.digest | quote }}
      {{- else }}
      image: {{ printf "%s:%s" $v.image.repository ($v.image.tag | default $root.Chart.AppVersion) | quote }}
      {{- end }}
      imagePullPolicy: {{ $v.image.pullPolicy }}
      args: {{- include "syncsleuth.args" . | nindent 8 }}
      {{- with include "syncsleuth.env" . | trim }}
      env: {{- nindent 8 . }}
      {{- end }}
      {{- if and $workload.notifies $v.notifier.secret }}
      envFrom:
        - secretRef: {name: {{ $v.notifier.secret | quote }}}
      {{- end }}
      ports:
        - {name: metrics, containerPort: 8080}
        {{- if $workload.ingests }}
        - {name: ingest, containerPort: 8090}
        {{- end }}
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
      resources: {{- toYaml $workload.values.resources | nindent 8 }}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: config, mountPath: /etc/syncsleuth/config, readOnly: true}
        {{- range $name, $secret := $secrets }}{{ if $secret }}
        - {name: {{ $name }}, mountPath: /etc/syncsleuth/{{ $name }}, readOnly: true}
        {{- end }}{{ end }}
        {{- if $embedded }}
        - {name: data, mountPath: /data}
        {{- end }}
        {{- with $v.volumeMounts }}{{ toYaml . | nindent 8 }}{{ end }}
  volumes:
    - name: config
      configMap: {name: {{ include "syncsleuth.name" $root }}}
    {{- range $name, $secret := $secrets }}{{ if $secret }}
    - name: {{ $name }}
      secret: {secretName: {{ $secret | quote }}}
    {{- end }}{{ end }}
    {{- if and $embedded (not $v.single.persistence.enabled) }}
    - name: data
      emptyDir: {}
    {{- end }}
    {{- with $v.volumes }}{{ toYaml . | nindent 4 }}{{ end }}
{{- end -}}

{{- define "syncsleuth.args" -}}
{{- $v := (first .).Values -}}
{{- $workload := last . -}}
- {{ $workload.command }}
- --config=/etc/syncsleuth/config/syncsleuth.yaml
- --http-listen=:8080
- --log-format=json
- --log-level={{ $v.logLevel }}
{{- if eq $workload.command "run" }}
- --data-dir=/data
{{- else }}
- {{ printf "--nats-url=%s" $v.nats.url | quote }}
- --nats-replicas={{ $v.nats.replicas }}
{{- if $v.nats.caSecret }}
- --nats-ca=/etc/syncsleuth/nats-ca/ca.crt
{{- end }}
{{- if not $workload.values.natsSecret }}
{{- else if eq $v.nats.auth "creds" }}
- --nats-creds=/etc/syncsleuth/nats/nats.creds
{{- else if eq $v.nats.auth "nkey" }}
- --nats-nkey=/etc/syncsleuth/nats/nats.nk
{{- else }}
- --nats-cert=/etc/syncsleuth/nats/tls.crt
- --nats-key=/etc/syncsleuth/nats/tls.key
{{- end }}
{{- end }}
{{- if $workload.watches }}
- {{ printf "--cluster=%s" $v.cluster | quote }}
- {{ printf "--partition=%s" $v.partition | quote }}
{{- range $v.watcher.namespaces }}
- --namespace={{ . }}
{{- end }}
{{- if $v.watcher.readObjects.enabled }}
- --read-objects
{{- end }}
{{- with $v.watcher.argocd.url }}
- {{ printf "--argocd-url=%s" . | quote }}
{{- end }}
{{- end }}
{{- if $workload.ingests }}
- --ingest-listen=:8090
{{- if $v.watcher.ingest.tlsSecret }}
- --ingest-tls-cert=/etc/syncsleuth/ingest-tls/tls.crt
- --ingest-tls-key=/etc/syncsleuth/ingest-tls/tls.key
{{- end }}
{{- end }}
{{- end -}}

{{- define "syncsleuth.env" -}}
{{- $v := (first .).Values -}}
{{- if (last .).watches }}
{{- range $name, $secret := dict "ARGOCD_AUTH_TOKEN" $v.watcher.argocd.tokenSecret "SYNCSLEUTH_INGEST_TOKEN" $v.watcher.ingest.tokenSecret }}
{{- if $secret }}
- name: {{ $name }}
  valueFrom:
    secretKeyRef: {name: {{ $secret | quote }}, key: token}
{{- end }}
{{- end }}
{{- end }}
{{- with $v.env }}{{ toYaml . | nindent 0 }}{{ end }}
{{- end -}}
