# Alerts on syncsleuth itself. Route them by a path that does not depend on it.
groups:
  - name: syncsleuth
    rules:
      - alert: SyncsleuthDown
        expr: up{job="syncsleuth"} == 0 or absent(up{job="syncsleuth"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A pod of syncsleuth does not answer, or none is scraped.
          description: Look at the pod's events and log.

      # On a cluster that runs only a watcher, leave out the next two alerts.
      - alert: SyncsleuthNotAnalyzing
        expr: >-
          sum by (partition) (rate(syncsleuth_analyzer_events_total{job="syncsleuth"}[5m])) == 0
          or absent(syncsleuth_analyzer_partition_owned{job="syncsleuth"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No analyzer reads the activity{{ with $labels.partition }} of partition {{ . }}{{ end }}, so no finding can open.
          description: Even a quiet cluster gives an event every few seconds. Check NATS and the analyzer's log.

      - alert: SyncsleuthNotNotifying
        expr: absent(syncsleuth_notifier_active{job="syncsleuth"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No notifier is active, so findings reach nobody.
          description: Check NATS and the notifier's log. The findings are kept until one is back.

      - alert: SyncsleuthDeliveriesFailing
        expr: >-
          sum by (destination) (increase(syncsleuth_notifier_attempts_total{job="syncsleuth", result="failed"}[10m])) > 0
          unless sum by (destination) (increase(syncsleuth_notifier_attempts_total{job="syncsleuth", result="sent"}[10m])) > 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: Every request to {{ $labels.destination }} fails.
          description: "`syncsleuth deliveries` shows the error. The notifier keeps retrying."

      - alert: SyncsleuthDeliveriesParked
        expr: sum by (destination) (syncsleuth_notifier_deliveries{job="syncsleuth", state="parked"}) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.destination }} has refused {{ $value }} deliveries."
          description: "`syncsleuth deliveries` shows why, and sends them again once that is mended."

      - alert: SyncsleuthDeliveriesDropped
        expr: sum by (destination) (increase(syncsleuth_notifier_dropped_total{job="syncsleuth"}[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Some findings will never reach {{ $labels.destination }}.
          description: "`syncsleuth findings` lists what is open."

      - alert: SyncsleuthWatchFailing
        expr: sum by (resource, state) (syncsleuth_watcher_watches{job="syncsleuth", state=~"forbidden|failing"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The watch on {{ $labels.resource }} is {{ $labels.state }}.
          description: "`syncsleuth doctor` names the permission or the error, and the rules that are blind."

      - alert: SyncsleuthWatcherBuffering
        expr: syncsleuth_watcher_buffer_bytes{job="syncsleuth"} > 1e6
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The watcher {{ $labels.instance }} cannot publish as fast as it observes.
          description: Check that NATS is reachable and has disk left. A full buffer loses changes.

      - alert: SyncsleuthAnalyzerBehind
        expr: max by (partition) (syncsleuth_analyzer_lag_events{job="syncsleuth"}) > 10000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Partition {{ $labels.partition }} is {{ $value }} events behind, so findings come late.
          description: Give the analyzer more CPU, or split the partition.

      - alert: SyncsleuthEventsSetAside
        expr: >-
          sum(increase(syncsleuth_analyzer_set_aside_events_total{job="syncsleuth"}[30m])) > 0
          or sum(increase(syncsleuth_analyzer_rule_panics_total{job="syncsleuth"}[30m])) > 0
          or sum(increase(syncsleuth_bus_unpublishable_events_total{job="syncsleuth"}[30m])) > 0
          or sum(increase(syncsleuth_bus_damaged_messages_total{job="syncsleuth"}[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Some events could not be stored or used, so a finding may be missing.
          description: The log names them. During an upgrade, the analyzer may be older than a watcher.

      - alert: SyncsleuthIngestRefusing
        expr: sum by (route, code) (rate(syncsleuth_ingest_requests_total{job="syncsleuth", code!="200"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: /v1/{{ $labels.route }} keeps answering {{ $labels.code }}.
          description: The watcher's log names the sender.

      - alert: SyncsleuthConsoleFailing
        expr: sum by (handler) (rate(syncsleuth_console_requests_total{job="syncsleuth", code=~"5.."}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The console's {{ $labels.handler }} handler keeps failing.
          description: Its log says why. For the handler auth, the OIDC provider may be down.

      - alert: SyncsleuthConfigRefused
        expr: syncsleuth_config_valid{job="syncsleuth"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused an edit of the configuration, and would not start with it."
          description: "`syncsleuth config check` names the line. The last good configuration stays in force."
