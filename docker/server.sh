#!/bin/sh
# Runs PostgreSQL with the given options, after making its cluster if the volume has none.
set -eu

if [ ! -d "$PGDATA" ]; then
    # Under another name and socket until it is complete, so that an interrupted start leaves no half of one.
    draft=$PGDATA.new
    rm -rf "$draft"
    initdb --pgdata="$draft" --auth-local=peer --auth-host=scram-sha-256 --no-instructions >/dev/null
    echo "listen_addresses = ''" >>"$draft/postgresql.conf"
    pg_ctl start --pgdata="$draft" --silent --options="-k $draft"
    createdb --host="$draft" "$PGDATABASE"
    psql --host="$draft" --quiet --command='CREATE EXTENSION pg_psi'
    if [ -f init.sql ]; then
        psql --host="$draft" --quiet --set=ON_ERROR_STOP=on --file=init.sql
    fi
    pg_ctl stop --pgdata="$draft" --silent
    mv "$draft" "$PGDATA"
fi

exec postgres "$@"
