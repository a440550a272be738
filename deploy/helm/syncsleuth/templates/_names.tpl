{{/* The name leaves room for the longest suffix, and for the hash that a StatefulSet adds to a label. */}}
{{- define "syncsleuth.name" -}}
{{- contains "syncsleuth" .Release.Name | ternary .Release.Name (printf "%s-syncsleuth" .Release.Name) | trunc 52 | trimSuffix "-" -}}
{{- end -}}

{{- define "syncsleuth.serviceAccount" -}}
{{- .Values.serviceAccount.name | default (include "syncsleuth.name" .) -}}
{{- end -}}

{{/*
Selectors avoid app.kubernetes.io/instance. A StatefulSet copies its selector to its volume claim, and Argo CD
tracks by that label: it would then prune the claim, which is an incident that syncsleuth reports.
*/}}
{{- define "syncsleuth.selector" -}}
app.kubernetes.io/name: syncsleuth
syncsleuth.io/release: {{ .Release.Name | quote }}
{{- end -}}

{{- define "syncsleuth.labels" -}}
{{ include "syncsleuth.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end -}}

{{/* "true" if the console knows how to tell who is asking, and so may listen beyond its pod. */}}
{{- define "syncsleuth.consoleIsShared" -}}
{{- $console := .Values.config.console | default dict -}}
{{- if or (kindIs "map" $console.oidc) (kindIs "map" $console.proxy) (kindIs "map" $console.extension) }}true{{ end -}}
{{- end -}}

{{/* "true" if the release has a console. One that NATS would turn away is left out, or it would fail the upgrade. */}}
{{- define "syncsleuth.hasConsole" -}}
{{- $console := .Values.console | default dict -}}
{{- $admitted := or $console.natsSecret (not .Values.analyzer.natsSecret) -}}
{{- if and $console.enabled (or (eq .Values.mode "single") (and (eq .Values.mode "replicated") $admitted)) }}true{{ end -}}
{{- end -}}

{{/* The workloads of this mode, as a JSON array. Each has its command, its name, its values and what it does. */}}
{{- define "syncsleuth.workloads" -}}
{{- $name := include "syncsleuth.name" . -}}
{{- $workloads := list -}}
{{- $hasConsole := not (empty (include "syncsleuth.hasConsole" .)) -}}
{{- $shared := not (empty (include "syncsleuth.consoleIsShared" .)) -}}
{{- $services := $hasConsole | ternary (list "watcher" "analyzer" "console" "notifier") (list "watcher" "analyzer" "notifier") -}}
{{- range get (dict "single" (list "run") "replicated" $services "watcher" (list "watcher")) .Values.mode -}}
{{- $all := eq . "run" -}}
{{- $watches := or $all (eq . "watcher") -}}
{{- $console := and $hasConsole (or $all (eq . "console")) -}}
{{- $workloads = append $workloads (dict
  "command" .
  "name" ($all | ternary $name (printf "%s-%s" $name .))
  "values" (get $.Values ($all | ternary "single" .))
  "console" $console
  "sharesConsole" (and $console $shared)
  "watches" $watches
  "ingests" (and $watches (not (empty $.Values.watcher.ingest.tokenSecret)))
  "notifies" (or $all (eq . "notifier"))) -}}
{{- end -}}
{{- toJson $workloads -}}
{{- end -}}
