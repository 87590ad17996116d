# Three NATS servers, two moderators (one with the web page), and workers for scripts' agent() calls.
#
#   ./make-env && docker compose up -d --build --scale worker=4
name: rondo

x-nats: &nats
  image: nats:2.15-alpine
  restart: unless-stopped
  working_dir: /data
  environment:
    MODERATOR_PASSWORD: ${MODERATOR_PASSWORD:?run ./make-env}
    CLIENT_PASSWORD: ${CLIENT_PASSWORD:?run ./make-env}
    WORKER_PASSWORD: ${WORKER_PASSWORD:?run ./make-env}
    ADMIN_PASSWORD: ${ADMIN_PASSWORD:?run ./make-env}
    ROUTE_PASSWORD: ${ROUTE_PASSWORD:?run ./make-env}
    ROUTES: >-
      ["nats://route:${ROUTE_PASSWORD}@nats-1:6222",
      "nats://route:${ROUTE_PASSWORD}@nats-2:6222",
      "nats://route:${ROUTE_PASSWORD}@nats-3:6222"]
  healthcheck:
    test: [CMD, wget, -q, --spider, "http://127.0.0.1:8222/healthz"]
    interval: 5s
    start_period: 1m

x-rondo: &rondo
  image: rondo:local
  pull_policy: never
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    nats-1: {condition: service_healthy}
    nats-2: {condition: service_healthy}
    nats-3: {condition: service_healthy}

x-moderator-bus: &moderator-bus
  RONDO_NATS: nats://moderator:${MODERATOR_PASSWORD}@nats-1,nats://moderator:${MODERATOR_PASSWORD}@nats-2,nats://moderator:${MODERATOR_PASSWORD}@nats-3

services:
  nats-1:
    <<: *nats
    command: [nats-server, --config, /etc/rondo/cluster.conf, --name, nats-1]
    volumes: ["./nats:/etc/rondo:ro", "nats-1:/data"]
    ports: ["127.0.0.1:4222:4222"]
  nats-2:
    <<: *nats
    command: [nats-server, --config, /etc/rondo/cluster.conf, --name, nats-2]
    volumes: ["./nats:/etc/rondo:ro", "nats-2:/data"]
  nats-3:
    <<: *nats
    command: [nats-server, --config, /etc/rondo/cluster.conf, --name, nats-3]
    volumes: ["./nats:/etc/rondo:ro", "nats-3:/data"]

  serve:
    <<: *rondo
    build: {context: .., dockerfile: deploy/Dockerfile}
    command: [serve, --replicas=3, "--http=0.0.0.0:7420", --retain=30d, --log-format=json]
    environment:
      <<: *moderator-bus
      RONDO_WEB_TOKEN: ${RONDO_WEB_TOKEN:?run ./make-env}
      # Add here the variables that registered workflows name for their webhooks and notices.
    ports: ["127.0.0.1:7420:7420"]
  moderator:
    <<: *rondo
    command: [moderator, --replicas=3, "--http=:8080", --retain=30d, --log-format=json]
    environment: *moderator-bus

  worker:
    <<: *rondo
    command: [worker, --concurrency=8, "--http=:8080", --log-format=json]
    environment:
      RONDO_NATS: nats://worker:${WORKER_PASSWORD}@nats-1,nats://worker:${WORKER_PASSWORD}@nats-2,nats://worker:${WORKER_PASSWORD}@nats-3
      RONDO_AGENT: ${RONDO_AGENT:?set it in .env, such as to anthropic:MODEL}
      ANTHROPIC_API_KEY: ${ANTHROPIC_API_KEY:-}
      OPENAI_API_KEY: ${OPENAI_API_KEY:-}
    # Reaps what a role's programs leave behind.
    init: true
    # Longer than your longest step, which is otherwise killed and paid for again.
    stop_grace_period: 1h
    deploy: {replicas: 2}

volumes:
  nats-1:
  nats-2:
  nats-3:
