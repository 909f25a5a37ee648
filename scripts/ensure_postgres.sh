#!/bin/sh
# Makes sure of a PostgreSQL server with its headers, and of the libclang that pgrx reads them with.
set -eu
PG_CONFIG=${PG_CONFIG:-pg_config}

has_server() {
    command -v "$PG_CONFIG" >/dev/null &&
        [ -x "$("$PG_CONFIG" --bindir)/initdb" ] &&
        [ -f "$("$PG_CONFIG" --includedir-server)/postgres.h" ]
}

has_libclang() {
    [ -n "${LIBCLANG_PATH:-}" ] || PATH=$PATH:/sbin ldconfig -p | grep -q 'libclang-\?[0-9]*\.so'
}

packages=
if ! has_server; then
    if [ "$PG_CONFIG" != pg_config ]; then
        echo "$PG_CONFIG does not belong to a PostgreSQL server with its headers." >&2
        exit 1
    fi
    packages=postgresql
fi
has_libclang || packages="$packages libclang-dev"
[ -n "$packages" ] || exit 0

if [ "$(id -u)" = 0 ]; then sudo=; else sudo="sudo -n"; fi
if ! command -v apt-get >/dev/null || ! $sudo apt-get update -qq; then
    echo "Install a PostgreSQL server, its headers and libclang; on Debian 12:" >&2
    echo "  apt-get install postgresql postgresql-server-dev-15 libclang-dev" >&2
    exit 1
fi
if ! has_server; then
    major=$(apt-cache depends postgresql | sed -n 's/.*Depends: postgresql-\([0-9]*\)$/\1/p')
    packages="$packages postgresql-server-dev-$major"
fi
# shellcheck disable=SC2086 # a list of words
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $packages
