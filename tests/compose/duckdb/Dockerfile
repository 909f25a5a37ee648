# DuckDB in Python, for the tests only. They also take `tc` from here, to slow a container's link.
ARG BASE_IMAGE=debian:12-slim
FROM ${BASE_IMAGE}
ARG DEBIAN_FRONTEND=noninteractive
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates iproute2 python3-pip \
    && rm -rf /var/lib/apt/lists/*
ARG DUCKDB_VERSION
RUN pip install --break-system-packages --no-cache-dir "duckdb==$DUCKDB_VERSION"
