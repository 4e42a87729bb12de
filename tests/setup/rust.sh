#!/usr/bin/env bash
# maturin, which judges the wheels of the cargo backend, and real projects that are written for it.
. "$(dirname "$0")/common.sh"

install_maturin() {
    python3 -m venv "$TOOLS/maturin"
    "$TOOLS/maturin/bin/pip" install --quiet --only-binary=:all: "$@"
}

download_crates() {
    PATH="$TOOLS/maturin/bin:$PATH" pip download --quiet --no-deps --no-build-isolation --no-binary :all: \
        --dest "$TOOLS/crates" "$@"
}

once maturin install_maturin 'maturin>=1.12,<2'
once crates download_crates rpds-py==0.27.1 jiter==0.10.0
# The newest PyO3 takes no older free-threaded Python.
conda free-threaded python=3.14 python-freethreading
conda rust-cross --no-deps 'rust=1.94.*' 'rust-std-x86_64-unknown-linux-gnu=1.94.*' 'rust-std-aarch64-unknown-linux-gnu=1.94.*'
