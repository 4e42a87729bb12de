#!/usr/bin/env bash
# Real sdists, the compiler caches, and the oldest CMake and Ninja that whlfactory accepts.
. "$(dirname "$0")/common.sh"

download_sdists() {
    PATH="$TOOLS/judges/bin:$PATH" pip download --quiet --no-deps --dest "$TOOLS/sdists" \
        --no-binary spglib,soxr,iminuit,awkward-cpp "$@"
}

install_old() {
    python3 -m venv "$TOOLS/old"
    "$TOOLS/old/bin/pip" install --quiet --only-binary=:all: "$@"
}

once sdists download_sdists spglib==2.6.0 soxr==1.2.0 iminuit==2.33.0 awkward-cpp==59
once old install_old 'cmake==3.18.*' 'ninja==1.10.*' uv
conda launchers ccache sccache
