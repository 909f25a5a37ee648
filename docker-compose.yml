# Two organisations and a private join between them; see docs/docker.md.
# PostgreSQL listens only on Unix sockets, so there is no password, and no port is published.

x-build: &build
  context: .
  args:
    BASE_IMAGE: ${BASE_IMAGE:-debian:12-slim}

x-healthcheck: &healthcheck
  interval: 2s
  start_period: 2m

services:
  # The publisher. It serves from boot at bigco:7433.
  bigco:
    build:
      <<: *build
      target: bigco
    command:
      - --shared_preload_libraries=pg_psi
      - --pg_psi.database=org
      - --pg_psi.listen_address=0.0.0.0:7433
    volumes:
      - bigco-data:/var/lib/postgresql
      - bigco-socket:/run/postgresql
    healthcheck:
      <<: *healthcheck
      test: [CMD, bash, -c, "pg_isready && : </dev/tcp/127.0.0.1/7433"]

  # The querier.
  acme:
    build:
      <<: *build
      target: acme
    volumes:
      - acme-data:/var/lib/postgresql
      - acme-socket:/run/postgresql
    healthcheck:
      <<: *healthcheck
      test: [CMD, pg_isready]

  # Plays the administrators of both, prints the join and exits.
  demo:
    build:
      <<: *build
      target: demo
    network_mode: none
    volumes:
      - bigco-socket:/run/bigco
      - acme-socket:/run/acme
    depends_on:
      bigco:
        condition: service_healthy
      acme:
        condition: service_healthy

volumes:
  bigco-data:
  bigco-socket:
  acme-data:
  acme-socket:
