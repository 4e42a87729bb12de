#!/usr/bin/env bash
# The backends whose metadata ours is compared with.
. "$(dirname "$0")/common.sh"

install_backends() {
    python3 -m venv "$TOOLS/backends"
    "$TOOLS/backends/bin/pip" install --quiet --only-binary=:all: "$@"
}

once backends install_backends 'scikit-build-core==1.2.*' 'setuptools>=77' 'packaging>=26'
