#!/bin/sh
# Makes a Debian 12 image without pulling one, and prints its name. An earlier one is used again.
# It gets this machine's Rust toolchain and its ways to the package registries: Debian mirror, apt's download
# options, cargo's configuration and certificate authorities. These can be private, so do not push the image.
set -eu
umask 022
PATH=$PATH:/usr/sbin:/sbin
suite=bookworm

work=$(mktemp -d)
trap 'rm -rf --one-file-system "$work"' EXIT
trap 'exit 1' HUP INT TERM

settings=$work/settings
mkdir -p "$settings/etc/apt/apt.conf.d" "$settings/root/.cargo" "$settings/usr/local/share/ca-certificates"
mirror=
if command -v apt-get >/dev/null; then
    # shellcheck disable=SC2016 # a field of apt's
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | head -n 1)
    apt-config dump | sed -En '/^Acquire::(https?::|Check-|Retries)/p' >"$settings/etc/apt/apt.conf.d/90host"
fi
for file in "${CARGO_HOME:-$HOME/.cargo}/config.toml" "${CARGO_HOME:-$HOME/.cargo}/config"; do
    if [ -f "$file" ]; then cp "$file" "$settings/root/.cargo/"; fi
done
if [ -d /usr/local/share/ca-certificates ]; then
    cp -RL /usr/local/share/ca-certificates "$settings/usr/local/share/"
fi

digest=$({
    cat "$0"
    rustc --version
    echo "$mirror"
    find "$settings" -type f -exec cat {} + | LC_ALL=C sort
} | sha256sum | cut -c 1-12)
image=psi-test-base:$digest

if ! docker image inspect "$image" >/dev/null 2>&1; then
    if [ "$(id -u)" != 0 ] || ! command -v debootstrap >/dev/null; then
        echo "Making a base image needs root and debootstrap. Or name one: BASE_IMAGE=debian:12-slim" >&2
        exit 1
    fi
    root=$work/root
    debootstrap --variant=minbase --include=ca-certificates "$suite" "$root" ${mirror:+"$mirror"} >&2
    rm -f "$root"/var/cache/apt/archives/*.deb
    # As in Debian's own images, installing a package starts no service.
    printf '#!/bin/sh\nexit 101\n' >"$root/usr/sbin/policy-rc.d"
    chmod +x "$root/usr/sbin/policy-rc.d"
    cp -R "$settings/." "$root"
    chroot "$root" update-ca-certificates >&2

    toolchain=$(rustc --print sysroot)
    mkdir -p "$root/opt/rust/bin"
    cp -R "$toolchain/lib" "$root/opt/rust/"
    for program in cargo rustc rustfmt; do
        cp "$toolchain/bin/$program" "$root/opt/rust/bin/"
        ln -s "/opt/rust/bin/$program" "$root/usr/local/bin/"
    done

    tar -C "$root" -cf "$work/root.tar" .
    docker import --change 'ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin' \
        "$work/root.tar" "$image" >&2
fi
echo "$image"
