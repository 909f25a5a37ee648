# The images of docker-compose.yml; see docs/docker.md.
ARG BASE_IMAGE=debian:12-slim

FROM ${BASE_IMAGE} AS postgres
ARG DEBIAN_FRONTEND=noninteractive
RUN mkdir -p /etc/postgresql-common/createcluster.d \
    && echo 'create_main_cluster = false' >/etc/postgresql-common/createcluster.d/none.conf \
    && apt-get update \
    && apt-get install -y --no-install-recommends postgresql \
    && rm -rf /var/lib/apt/lists/*


FROM postgres AS builder
ARG DEBIAN_FRONTEND=noninteractive
WORKDIR /src
COPY scripts/ensure_postgres.sh scripts/
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl dpkg-dev gcc libc6-dev make perl python3 \
    && sh scripts/ensure_postgres.sh
ENV PATH=$PATH:/root/.cargo/bin
RUN command -v cargo || { \
        curl --proto '=https' --tlsv1.2 -fsS -o /tmp/rustup.sh https://sh.rustup.rs \
        && sh /tmp/rustup.sh -y --no-modify-path --profile minimal --default-toolchain 1.95.0; }
# pgrx formats the bindings that it generates.
RUN rustfmt --version || rustup component add rustfmt

# Only a change to the workspace repeats the compilation.
COPY Cargo.toml Cargo.lock ./
COPY .cargo .cargo
COPY connectors connectors
COPY core core
COPY duckdb_psi duckdb_psi
COPY engine engine
# Not compiled here, but cargo reads every member of the workspace.
COPY browser browser
COPY fuzz fuzz
COPY pg_psi pg_psi
COPY reader reader
RUN PGRX_PG_CONFIG_PATH=pg_config cargo build --release --locked --package pg_psi --lib \
        --no-default-features --features "pg$(ls /usr/lib/postgresql)" \
    && mv target/release/libpg_psi.so . \
    && rm -rf target
COPY scripts/package_deb.sh scripts/package_notices.py scripts/
RUN sh scripts/package_deb.sh "$(ls /usr/lib/postgresql)" libpg_psi.so /dist


# PostgreSQL with pg_psi. The first start runs /org/init.sql, if there is one.
FROM postgres AS server
COPY --from=builder /dist /tmp/dist
RUN dpkg --install /tmp/dist/*.deb \
    && rm -r /tmp/dist \
    && ln -s /usr/lib/postgresql/*/bin /usr/local/lib/postgresql-bin
COPY --chown=postgres docker/server.sh /usr/local/bin/
ENV PATH=/usr/local/lib/postgresql-bin:$PATH PGDATA=/var/lib/postgresql/data PGDATABASE=org LANG=C.UTF-8
USER postgres
WORKDIR /org
# A fast shutdown, which does not wait for sessions to end.
STOPSIGNAL SIGINT
ENTRYPOINT ["sh", "/usr/local/bin/server.sh"]


FROM server AS bigco
COPY --chown=postgres docker/bigco/init.sql demo/customers.csv ./

FROM server AS acme
COPY --chown=postgres docker/acme/init.sql demo/leads.csv ./

FROM postgres AS demo
COPY --chown=postgres docker/demo.sql /
ENV PGDATABASE=org LANG=C.UTF-8
USER postgres
CMD ["psql", "--host=/run/bigco", "--quiet", "--file=/demo.sql"]
