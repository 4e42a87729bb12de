#!/usr/bin/env bash
# maturin, which judges the wheels of the cargo backend, and real projects that are written for it.
# cargo fetches PyO3's crates by itself.
. "$(dirname "$0")/common.sh"

download_crates() {
    PATH="$TOOLS/maturin/bin:$PATH" pip download --quiet --no-deps --no-build-isolation --no-binary :all: \
        --dest "$TOOLS/crates" "$@"
}

make_crate_cache() {
    mkdir "$TOOLS/crate-cache"
}

once crate-cache make_crate_cache "$(cksum <"$SETUP/../it/harness/cached-rustc")" "$(rustc --version)"
venv maturin 'maturin>=1.12,<2'
once crates download_crates rpds-py==0.27.1 jiter==0.10.0 jellyfish==1.3.0 fastuuid==0.14.0
