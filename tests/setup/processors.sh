#!/usr/bin/env bash
# Debian's Python for each processor that conda-forge has none for, and one for musl on aarch64.
. "$(dirname "$0")/common.sh"

unpack_python() {
    local suite=$1 architecture=$2 version=$3 root=$TOOLS/foreign/$2 scratch
    scratch=$(mktemp -d)
    cd "$scratch"
    debian_apt "$suite" "$architecture" install --yes --download-only --no-install-recommends \
        "python$version" "libpython$version-dev" libstdc++6
    for package in archives/*.deb; do dpkg --extract "$package" "$root"; done
    [ -e "$root/lib" ] || ln -s usr/lib "$root/lib"
    # An absolute link would lead to this machine's own file.
    find "$root" -type l -lname '/*' | while read -r link; do ln -sfnr "$root$(readlink "$link")" "$link"; done
    rm -rf "$scratch"
}

musl_aarch64_python() {
    local zig=("$TOOLS"/macos/lib/python3*/site-packages/ziglang/zig)
    "$SETUP/musl-python" foreign/musl-aarch64 "${zig[0]} cc -target aarch64-linux-musl -dynamic -fno-sanitize=undefined -g0" \
        --host=aarch64-linux-musl --build="$(gcc -dumpmachine)" --with-build-python="$TOOLS/foreign/musl/bin/python3.11" \
        --disable-ipv6 READELF="$(command -v readelf)" ac_cv_file__dev_ptmx=yes ac_cv_file__dev_ptc=no \
        ac_cv_func_preadv2=no ac_cv_func_pwritev2=no # zig knows a newer musl than the one that runs it.
}

group foreign zig
for architecture in i386 armhf ppc64el s390x; do
    once "foreign/$architecture" unpack_python bookworm "$architecture" 3.11
done
once foreign/riscv64 unpack_python trixie riscv64 3.13
once foreign/musl-aarch64 musl_aarch64_python
