#!/bin/sh
# Installs those of the named Debian packages that the machine lacks.
set -eu

missing=
for package in "$@"; do
    dpkg-query --show --showformat='${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing="$missing $package"
done
[ -n "$missing" ] || exit 0

if [ "$(id -u)" = 0 ]; then sudo=; else sudo="sudo -n"; fi
if ! command -v apt-get >/dev/null || ! $sudo apt-get update -qq; then
    echo "Install what Debian 12 has as:$missing" >&2
    exit 1
fi
# shellcheck disable=SC2086 # a list of words
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
