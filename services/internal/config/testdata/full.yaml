version: 1
analyzer:
  rules:
    - rule: sync-loop
      severity: critical
notifier:
  slack:
    tokenFrom: {file: /run/secrets/slack}
  destinations:
    - name: platform
      slack: {channel: "#platform-é"}
    - name: audit
      webhook:
        url: https://audit.example.com/events
        signingKeysFrom: [{env: AUDIT_KEY}]
    - name: pager
      alertmanager:
        urlFrom: {env: ALERTMANAGER_URL}
        labels: {team: platform}
  routes:
    - name: payments
      match: &payments
        projects: [payments]
        labels: {tier: "1"}
      to: [platform]

    - match:
        <<: *payments
        minSeverity: critical
      to: [pager, audit]
      stop: true
  heartbeat:
    urlFrom: {env: HEARTBEAT_URL}
    interval: 1m30s
