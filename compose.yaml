# Two replicas on PostgreSQL, behind one address: http://localhost:3000. See docs/deployment.md.
name: workflow-server

services:
  server:
    build: .
    deploy:
      replicas: 2
    environment:
      WORKFLOW_SERVER_DATABASE_URL: postgres://workflow:${POSTGRES_PASSWORD:?set it to letters and digits}@database/workflow
      WORKFLOW_SERVER_TOKEN: ${WORKFLOW_SERVER_TOKEN:?set it, as with openssl rand -hex 32}
      HOST_PROJECTS_ROOT: ${WORKSPACE:?set it to the absolute path of the project}
    volumes:
      # Holds the signing key, which the replicas must share.
      - state:/state
      - ${WORKSPACE}:/workspace
    depends_on:
      database:
        condition: service_healthy
    stop_grace_period: 15s
    restart: unless-stopped

  database:
    image: postgres:15
    environment:
      POSTGRES_USER: workflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, localhost, --username, workflow]
      interval: 2s
      retries: 30
    restart: unless-stopped

  proxy:
    image: caddy:2
    configs:
      - source: proxy
        target: /etc/caddy/Caddyfile
    ports:
      - 127.0.0.1:3000:3000
    depends_on: [server]
    restart: unless-stopped

configs:
  proxy:
    content: |
      :3000 {
        reverse_proxy {
          dynamic a server 3000 {
            refresh 2s
          }
          lb_try_duration 5s
          transport http {
            keepalive 60s
          }
        }
      }

volumes:
  state:
  database:
