# docker compose --profile demo up      a recorded incident, with no cluster
# docker compose --profile cluster up   the cluster of your kubeconfig
#
# Findings appear in the notifier's output, or in Slack if SLACK_* is set. Traces are at http://localhost:16686.
# For the link that signs you in to the console: docker compose exec console syncsleuth console link
# Run the commands inside: docker compose exec notifier syncsleuth findings
name: syncsleuth

x-service: &service
  image: syncsleuth/syncsleuth:dev
  pull_policy: build
  build: {context: ., dockerfile: deploy/Dockerfile}
  read_only: true
  cap_drop: [ALL]
  # As in a pod, the services reach NATS on a loopback that nothing else has.
  network_mode: service:nats
  depends_on:
    nats: {condition: service_started, restart: true}
    jaeger: {condition: service_started}
  environment: &environment
    SYNCSLEUTH_NATS_URL: nats://127.0.0.1:4222
    OTEL_EXPORTER_OTLP_ENDPOINT: http://jaeger:4318

services:
  nats:
    image: nats:2.12
    command: [--config, /compose.conf, --store_dir, /data]
    volumes: ["nats:/data", "./deploy/nats/compose.conf:/compose.conf:ro"]
    # The services share this container's network, so their ports are published here.
    ports: ["127.0.0.1:8484:8485"]

  jaeger:
    image: jaegertracing/jaeger:2.10.0
    ports: ["127.0.0.1:16686:16686"]

  watcher:
    <<: *service
    profiles: [cluster]
    command: [watcher, --kubeconfig, /kubeconfig]
    # A kubeconfig is readable only by its owner.
    user: ${KUBECONFIG_OWNER:-1000}
    volumes: ["${KUBECONFIG:-~/.kube/config}:/kubeconfig:ro"]

  demo:
    <<: *service
    profiles: [demo]
    command: [watcher, --cluster, demo, --recording, /recording/watch.jsonl.gz]
    volumes: ["./testdata/recordings/test-jobs-pruned-argocd2:/recording:ro"]

  analyzer:
    <<: *service
    command: [analyzer]

  notifier:
    <<: *service
    command: [notifier]
    environment:
      <<: *environment
      SLACK_BOT_TOKEN: ${SLACK_BOT_TOKEN:-}
      SLACK_APP_TOKEN: ${SLACK_APP_TOKEN:-}
      SLACK_CHANNEL: ${SLACK_CHANNEL:-}
      SLACK_WEBHOOK_URL: ${SLACK_WEBHOOK_URL:-}

  console:
    <<: *service
    command: [console, --console-dir, /data/console]
    volumes: ["console:/data"]

  # Docker publishes no loopback port. This forwards to it, as kubectl port-forward does, and the token is still needed.
  console-port:
    image: alpine/socat:1.8.0.3
    command: ["TCP-LISTEN:8485,fork,reuseaddr", "TCP:127.0.0.1:8484"]
    user: nobody
    read_only: true
    cap_drop: [ALL]
    network_mode: service:nats
    depends_on:
      nats: {condition: service_started, restart: true}

volumes:
  nats:
  console:
