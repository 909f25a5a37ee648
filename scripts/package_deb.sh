#!/bin/sh
# Packs a built pg_psi as postgresql-<major>-pg-psi, in the folders of Debian's PostgreSQL. Needs no root.
# DEB_MAINTAINER names the packager, and SOURCE_DATE_EPOCH makes the result reproducible.
set -eu
umask 022

fail() {
    echo "$1" >&2
    exit 1
}

[ $# = 3 ] || fail "Usage: $0 <PostgreSQL major version> <library> <output folder>"
major=$1 library=$2 output=$3
[ -f "$library" ] || fail "$library is missing: run \`make build-all\`."
command -v dpkg-shlibdeps >/dev/null || fail "Building a .deb needs the package dpkg-dev."

source=$(cd "$(dirname "$0")/.." && pwd)
package=postgresql-$major-pg-psi
version=$(sed -n "s/^default_version = '\(.*\)'$/\1/p" "$source/pg_psi/pg_psi.control")-1
maintainer=${DEB_MAINTAINER:-pg_psi maintainers <maintainers@pg-psi.invalid>}

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 1' HUP INT TERM
root=$work/debian/$package
module=$root/usr/lib/postgresql/$major/lib/pg_psi.so
doc=$root/usr/share/doc/$package
mkdir -p "$root/DEBIAN" "$doc" "$output"

install -D -m 644 "$library" "$module"
strip --strip-unneeded --remove-section=.comment "$module"
install -D -m 644 -t "$root/usr/share/postgresql/$major/extension" \
    "$source/pg_psi/pg_psi.control" "$source"/pg_psi/sql/*.sql

cat >"$doc/copyright" <<END
Copyright: the pg_psi authors

pg_psi is licensed under the Apache License, Version 2.0. On Debian systems its
text is in /usr/share/common-licenses/Apache-2.0.

END
# Minimal systems drop every file of this folder but this one, so the notices go into it.
"${PYTHON:-python3}" "$source/scripts/package_notices.py" pg_psi >>"$doc/copyright"

gzip -9n >"$doc/changelog.Debian.gz" <<END
$package ($version) unstable; urgency=medium

  * Package pg_psi ${version%-*} for PostgreSQL $major.

 -- $maintainer  $(date -uR -d "@${SOURCE_DATE_EPOCH:-$(date +%s)}")
END

# dpkg-shlibdeps runs only in a source package's folder.
echo "Source: $package" >"$work/debian/control"
libraries=$(cd "$work" && dpkg-shlibdeps -O "$module")

cat >"$root/DEBIAN/control" <<END
Package: $package
Version: $version
Architecture: $(dpkg --print-architecture)
Maintainer: $maintainer
Installed-Size: $(du -sk --apparent-size "$root/usr" | cut -f1)
Depends: postgresql-$major, ${libraries#shlibs:Depends=}
Section: database
Priority: optional
Description: private set intersection for PostgreSQL $major
 With the extension pg_psi, two organisations join or count over the keys that
 their tables have in common, and neither shows the other the rest. The partner
 runs PostgreSQL or DuckDB.
END
(cd "$root" && find usr -type f | LC_ALL=C sort | xargs md5sum >DEBIAN/md5sums)

dpkg-deb --root-owner-group -Zxz --build "$root" "$output"
