# The two organisations of the main docker-compose.yml, on DuckDB and with no tables.

x-database: &database
  image: psi-test-duckdb
  init: true
  volumes:
    - /data
    - ./server.py:/server.py:ro
    - ../../../build/psi.duckdb_extension:/psi.duckdb_extension:ro

services:
  bigco:
    <<: *database
    command: [python3, /server.py, serve, "SELECT * FROM psi.serve('0.0.0.0:7433')"]

  acme:
    <<: *database
    command: [python3, /server.py, serve]
