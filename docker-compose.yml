# Two replicas and Redis. docs/replicas.md says how to set them up.
name: tutti

x-replica: &replica
  build: .
  init: true
  restart: unless-stopped
  # A stop waits for running commands, whose timeout is 30 minutes by default.
  stop_grace_period: 35m
  depends_on:
    redis: {condition: service_healthy}
  env_file: .env
  environment:
    TUTTI_LISTEN: 0.0.0.0:18800
    TUTTI_STORE: redis://:${REDIS_PASSWORD:?put REDIS_PASSWORD in .env}@redis:6379/0
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  healthcheck:
    test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:18800/readyz"]
    interval: 10s
    timeout: 5s
    start_period: 10s

x-team: &team ${TEAM_DIR:?put TEAM_DIR, the folder of tutti.yaml, in .env}:/team:ro

services:
  # A fixed hostname and a volume of its own let a replica know its commands after a restart.
  tutti-1:
    <<: *replica
    hostname: tutti-1
    ports: ["127.0.0.1:18800:18800"]
    volumes: [*team, "tutti-1:/state"]

  tutti-2:
    <<: *replica
    hostname: tutti-2
    ports: ["127.0.0.1:18801:18800"]
    volumes: [*team, "tutti-2:/state"]

  redis:
    image: redis:8-alpine
    restart: unless-stopped
    command:
      - redis-server
      - --appendonly
      - "yes"
      - --appendfsync
      - always
      - --maxmemory
      - ${REDIS_MAXMEMORY:-1gb}
      - --maxmemory-policy
      - noeviction
      - --requirepass
      - ${REDIS_PASSWORD}
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 5s
      timeout: 3s
      start_period: 1m

volumes:
  tutti-1:
  tutti-2:
  redis:
