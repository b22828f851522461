# docker compose -f docker/compose.yaml up --detach --scale worker=3
#
# Kafka has no password here, so both ports are published on loopback only.
name: crawlpipe

x-crawlpipe: &crawlpipe
  build: { context: .., dockerfile: docker/Dockerfile }
  environment:
    CRAWLPIPE_BROKER: kafka:29092
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-serving: &serving
  restart: unless-stopped
  depends_on:
    topics: { condition: service_completed_successfully }
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:19080/healthz', timeout=8)"]
    interval: 15s
    timeout: 10s
    start_period: 60s

services:
  kafka:
    image: apache/kafka:4.3.1
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    stop_grace_period: 1m
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:29092,OUTSIDE://:9092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:29092,OUTSIDE://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_RETENTION_MINUTES: 2147483647
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:29092"]
      interval: 15s
      timeout: 15s
      start_period: 2m

  topics:
    <<: *crawlpipe
    command: [topics, apply]
    depends_on:
      kafka: { condition: service_healthy }

  # A worker's store is a cache, so it needs no volume.
  worker:
    <<: [*crawlpipe, *serving]
    command: [worker, --http, "127.0.0.1:19080", --stages, "admit,fetch,classify,redirect,documents"]
    scale: 2

  # Chromium's sandbox needs user namespaces, which Docker's seccomp filter forbids.
  render:
    <<: [*crawlpipe, *serving]
    build: { context: .., dockerfile: docker/Dockerfile, target: render }
    command: [worker, --http, "127.0.0.1:19080", --stages, render]
    security_opt: ["no-new-privileges:true", "seccomp=unconfined"]

  dashboard:
    <<: [*crawlpipe, *serving]
    command: [dashboard, --http, "0.0.0.0:19080"]
    ports: ["127.0.0.1:19080:19080"]

volumes:
  kafka:
