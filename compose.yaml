# A team server. docs/server.md says what to put in .env.
x-mstar: &mstar
  build:
    context: .
    args:
      EXTRAS: ${MSTAR_EXTRAS:-}
  init: true
  restart: unless-stopped
  env_file: .env  # models, keys and any other setting
  extra_hosts: ["host.docker.internal:host-gateway"]
  volumes: ["models:/data/models", "deployments:/data/deployments"]  # a worker builds the store that web serves
  environment:
    DATABASE_URL: postgres://mstar:${POSTGRES_PASSWORD:?}@postgres/mstar
    REDIS_URL: redis://redis
    MSTAR_SECRET_KEY: ${MSTAR_SECRET_KEY:?}
    MSTAR_URL: ${MSTAR_URL:-http://localhost:8000}
    MSTAR_LOCAL_HOST: host.docker.internal
    FORWARDED_ALLOW_IPS: ${FORWARDED_ALLOW_IPS:-127.0.0.1}
  depends_on:
    postgres:
      condition: service_healthy
    redis:
      condition: service_started

services:
  web:
    <<: *mstar
    command: [up, --host, 0.0.0.0, --port, "8000", --no-browser, --no-sample, --no-worker]
    ports: ["127.0.0.1:8000:8000"]
  worker:
    <<: *mstar
    command: [worker]
    healthcheck:
      disable: true
    deploy:
      replicas: 2
  postgres:
    image: postgres:17
    restart: unless-stopped
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_USER: mstar
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    healthcheck:
      test: [CMD, pg_isready, --username, mstar, --host, 127.0.0.1]
      interval: 2s
      retries: 30
    volumes: ["database:/var/lib/postgresql/data"]
  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, ""]

volumes:
  database:
  deployments:
  models:
