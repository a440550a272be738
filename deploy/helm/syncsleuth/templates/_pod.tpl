{{/* The pod template of one workload. It takes a list of the root context and the workload. */}}
{{- define "syncsleuth.pod" -}}
{{- $root := first . -}}
{{- $workload := last . -}}
{{- $v := $root.Values -}}
{{- $embedded := eq $workload.command "run" -}}
{{- $secrets := dict
  "nats" $workload.values.natsSecret
  "nats-ca" $v.nats.caSecret
  "argocd-ca" (and $workload.watches $v.watcher.argocd.caSecret)
  "ingest-tls" (and $workload.ingests $v.watcher.ingest.tlsSecret)
  "oidc-ca" (and $workload.console $v.console.caSecret) -}}
{{- $secretFiles := $workload.notifies | ternary $v.notifier.secretFiles list -}}
{{- $environment := compact (list (and $workload.notifies $v.notifier.secret) (and $workload.console $v.console.secret)) -}}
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
      env: {{- include "syncsleuth.env" . | trim | nindent 8 }}
      {{- with $environment }}
      envFrom:
        {{- range . }}
        - secretRef: {name: {{ quote . }}}
        {{- end }}
      {{- end }}
      ports:
        - {name: metrics, containerPort: 8080}
        {{- if $workload.ingests }}
        - {name: ingest, containerPort: 8090}
        {{- end }}
        {{- if $workload.sharesConsole }}
        - {name: console, containerPort: 8484}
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
        {{- range $i, $secret := $secretFiles }}
        - {name: secret-{{ $i }}, mountPath: /etc/syncsleuth/secrets/{{ $secret }}, readOnly: true}
        {{- end }}
        {{- if $workload.console }}
        - {name: console, mountPath: /console}
        {{- end }}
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
    {{- range $i, $secret := $secretFiles }}
    - name: secret-{{ $i }}
      secret: {secretName: {{ $secret | quote }}}
    {{- end }}
    {{- if $workload.console }}
    - name: console
      emptyDir: {{ $v.console.indexVolume | default dict | toJson }}
    {{- end }}
    {{- if and $embedded (not $v.single.persistence.enabled) }}
    - name: data
      emptyDir: {}
    {{- end }}
    {{- with $v.volumes }}{{ toYaml . | nindent 4 }}{{ end }}
{{- end -}}
