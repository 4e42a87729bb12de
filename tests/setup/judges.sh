#!/usr/bin/env bash
# The build tools, the linters and the outside judges of our wheels.
. "$(dirname "$0")/common.sh"

install_judges() {
    python3 -m venv "$TOOLS/judges"
    "$TOOLS/judges/bin/pip" install --quiet --only-binary=:all: "$@"
}

once judges install_judges auditwheel cmake mypy ninja packaging patchelf 'pip>=25' ruff twine uv wheel
