# voucherd and its three stores on one machine, reachable from that machine only.
#
#   export VOUCHERD_ADMIN_KEY=$(openssl rand -hex 24)
#   docker compose up --build
#
# With the log in Redis Streams instead of JetStream:
#
#   export VOUCHERD_BROKER=redis VOUCHERD_LOG_REDIS=redis://log-redis:6379
#   docker compose --profile redis-log up --build
#
# The volume nats (or log-redis) holds the only truth: `down --volumes` erases every sale.

name: voucherd

x-health-timing: &health-timing
  interval: 2s
  timeout: 3s
  retries: 15
  start_period: 30s

x-redis-health: &redis-health
  <<: *health-timing
  # redis-cli exits with 0 on an error reply too, such as LOADING.
  test: ["CMD-SHELL", "redis-cli ping | grep -q PONG"]

services:
  voucherd:
    build:
      context: .
      args:
        VERSION: ${VERSION:-dev}
    restart: unless-stopped
    stop_grace_period: 30s
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    ports: ["127.0.0.1:${HTTP_PORT:-8080}:8080"]
    environment:
      VOUCHERD_ADMIN_KEY: ${VOUCHERD_ADMIN_KEY:?set it to a long random secret}
      # Addresses inside the container. They are fixed, so that variables meant for commands on
      # the host do not lead this instance to other stores.
      VOUCHERD_LISTEN: 0.0.0.0:8080
      VOUCHERD_NATS: nats://nats:4222
      VOUCHERD_REDIS: redis://redis:6379
      VOUCHERD_POSTGRES: postgres://voucherd:${POSTGRES_PASSWORD:-voucherd}@postgres:5432/voucherd?sslmode=disable
      # Every other variable of `serve` is passed on when it is set. Those that name a file need a volume too.
      VOUCHERD_DEPLOYMENT:
      VOUCHERD_RENAME_FROM:
      VOUCHERD_BROKER:
      VOUCHERD_LOG_REDIS:
      VOUCHERD_LOCK_REDIS:
      VOUCHERD_LOCK_QUORUM:
      VOUCHERD_NATS_REPLICAS:
      VOUCHERD_NATS_CREDS:
      VOUCHERD_NATS_CA:
      VOUCHERD_NATS_CERT:
      VOUCHERD_NATS_KEY:
      VOUCHERD_SERVICE_KEY:
      VOUCHERD_JWT_SECRET:
      VOUCHERD_STAFF_SECRET:
      VOUCHERD_STAFF_REVOKED:
      VOUCHERD_SECOND_ADMIN_KEY:
      VOUCHERD_SECOND_SERVICE_KEY:
      VOUCHERD_SECOND_JWT_SECRET:
      VOUCHERD_SECOND_STAFF_SECRET:
      VOUCHERD_WEBHOOK_URL:
      VOUCHERD_WEBHOOK_SECRET:
      VOUCHERD_SECOND_WEBHOOK_SECRET:
      VOUCHERD_WEBHOOK_TYPES:
      VOUCHERD_JWKS_URL:
      VOUCHERD_JWT_ISSUER:
      VOUCHERD_JWT_AUDIENCE:
      VOUCHERD_JWT_LEEWAY:
      VOUCHERD_GROUPS_CLAIM:
      VOUCHERD_BEACON_URL:
      VOUCHERD_BEACON_CHAIN:
      VOUCHERD_ROLES:
      VOUCHERD_MAX_CONNECTIONS:
      VOUCHERD_TIMEZONE:
      VOUCHERD_RATE_LIMIT:
      VOUCHERD_RECONCILE_EVERY:
      VOUCHERD_CORS_ORIGIN:
      VOUCHERD_LOG_LEVEL:
      VOUCHERD_LOG_FORMAT:
    # The health check is the image's own: GET /readyz.
    depends_on:
      nats: {condition: service_healthy}
      redis: {condition: service_healthy}
      log-redis: {condition: service_healthy, required: false}
      # Selling does not wait for the read model.
      postgres: {condition: service_started}

  nats:
    image: nats:2.15.3-alpine
    command: [--config, /etc/nats/voucherd.conf, --store_dir, /data, --http_port, "8222"]
    restart: unless-stopped
    ports: ["127.0.0.1:${NATS_PORT:-4222}:4222"]
    volumes:
      - ./deploy/nats.conf:/etc/nats/voucherd.conf:ro
      - nats:/data
    healthcheck:
      <<: *health-timing
      test: ["CMD", "wget", "-q", "-Y", "off", "-O", "/dev/null", "http://127.0.0.1:8222/healthz"]

  # The gate is a cache, so it has no volume.
  redis:
    # Not below 7.4.6: CVE-2025-49844 lets a Lua script run code on the host.
    image: &redis-image redis:7.4.12-alpine
    command: [redis-server, /etc/redis/redis.conf, --protected-mode, "no"]
    restart: unless-stopped
    ports: ["127.0.0.1:${REDIS_PORT:-6379}:6379"]
    volumes:
      - ./deploy/redis.conf:/etc/redis/redis.conf:ro
    tmpfs: [/data]
    healthcheck: *redis-health

  log-redis:
    profiles: [redis-log]
    image: *redis-image
    command: [redis-server, /etc/redis/redis.conf, --protected-mode, "no", --dir, /data]
    restart: unless-stopped
    ports: ["127.0.0.1:${LOG_REDIS_PORT:-6380}:6379"]
    volumes:
      - ./deploy/log-redis.conf:/etc/redis/redis.conf:ro
      - log-redis:/data
    healthcheck: *redis-health

  postgres:
    image: postgres:17.6-alpine
    restart: unless-stopped
    shm_size: 256mb
    ports: ["127.0.0.1:${POSTGRES_PORT:-5432}:5432"]
    environment:
      POSTGRES_USER: voucherd
      POSTGRES_DB: voucherd
      # It goes into a URL above, so keep to letters and digits.
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-voucherd}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      <<: *health-timing
      # Over TCP, since the image's first-run server answers on the socket alone.
      test: ["CMD", "pg_isready", "-q", "-h", "127.0.0.1", "-U", "voucherd"]

volumes:
  nats:
  log-redis:
  postgres:
