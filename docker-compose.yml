# Crier, NATS and Postgres on one machine. docs/deploying.md has more.
#
#   docker compose up --detach --wait
#   docker compose exec crier crier admin bootstrap --org-name Acme
#
# More settings go in a file .env beside this one.
name: crier

services:
  crier:
    build: .
    image: crier
    command: [serve]
    env_file: [{ path: .env, required: false }]
    environment:
      CRIER_LISTEN: 0.0.0.0:8080
      CRIER_RELAY_LISTEN: 0.0.0.0:16000
      CRIER_GRPC_LISTEN: 0.0.0.0:6000
      CRIER_METRICS_LISTEN: 0.0.0.0:9464
      CRIER_PUBLIC_URL: ${CRIER_PUBLIC_URL:-http://localhost:8080}
      CRIER_NATS_URL_FILE: /run/secrets/crier/nats-url
      CRIER_NATS_MONITOR_URL: http://nats:8222
      CRIER_DATABASE_URL_FILE: /run/secrets/crier/database-url
      CRIER_MASTER_KEYS_FILE: /run/secrets/crier/master-keys
      CRIER_ADAPTER_DIR: /var/lib/crier/adapters
      # A call with a video may take almost 22 minutes. Crier still ends as soon as its calls have.
      CRIER_DRAIN_LIMIT: 22m
    stop_grace_period: 23m
    # None of these has TLS, so they are for a proxy on this machine.
    ports: ["127.0.0.1:8080:8080", "127.0.0.1:16000:16000", "127.0.0.1:6000:6000", "127.0.0.1:9464:9464"]
    volumes: ["crier-secrets:/run/secrets/crier:ro", "crier-home:/var/lib/crier"]
    tmpfs: [/tmp]
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    healthcheck:
      test: [CMD, python3, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8080/readyz')"]
      interval: 10s
      start_period: 1m
    depends_on:
      nats: { condition: service_healthy }
      postgres: { condition: service_healthy }
    restart: unless-stopped

  nats:
    image: nats:2.15-alpine
    command: [--config, /etc/nats/crier.conf]
    configs: [{ source: nats, target: /etc/nats/crier.conf }]
    volumes: ["nats-secrets:/etc/nats/secrets:ro", "nats-data:/data"]
    stop_grace_period: 1m
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]
      interval: 5s
      start_period: 10m
    depends_on:
      secrets: { condition: service_completed_successfully }
    restart: unless-stopped

  postgres:
    image: postgres:17-alpine
    environment:
      POSTGRES_USER: crier
      POSTGRES_DB: crier
      POSTGRES_PASSWORD_FILE: /run/secrets/postgres/password
    volumes: ["postgres-secrets:/run/secrets/postgres:ro", "postgres-data:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, crier]
      interval: 5s
      start_period: 1m
    depends_on:
      secrets: { condition: service_completed_successfully }
    restart: unless-stopped

  # Makes each secret on the first start, and leaves it alone after that. Each service sees only its own.
  secrets:
    build: .
    user: "0"
    network_mode: none
    entrypoint: [sh, -euc]
    command:
      - |
        once() { file=$$1; shift; [ -s "$$file" ] || { "$$@" >"$$file.new"; sync "$$file.new"; mv "$$file.new" "$$file"; }; }
        random() { od -An -N24 -tx1 /dev/urandom | tr -d ' \n'; }
        once /secrets/crier/master-keys crier admin keys generate
        once /secrets/nats/token random
        once /secrets/postgres/password random
        token=$$(cat /secrets/nats/token) password=$$(cat /secrets/postgres/password)
        once /secrets/nats/auth.conf echo "authorization { token: \"$$token\" }"
        once /secrets/crier/nats-url echo "nats://$$token@nats:4222"
        once /secrets/crier/database-url echo "postgres://crier:$$password@postgres:5432/crier"
    volumes: ["crier-secrets:/secrets/crier", "nats-secrets:/secrets/nats", "postgres-secrets:/secrets/postgres"]

configs:
  nats:
    content: |
      listen: "0.0.0.0:4222"
      http: "0.0.0.0:8222"
      include "secrets/auth.conf"
      jetstream {
        store_dir: "/data"
        sync_interval: always
      }

volumes:
  # These two cannot be rebuilt: the log, and the master key that opens its secrets.
  nats-data:
  crier-secrets:
  crier-home:
  nats-secrets:
  postgres-data:
  postgres-secrets:
