#!/usr/bin/env bash
# The newest CMake and Ninja, and the releases of CMake whose FindPython differs. quick.sh has the oldest.
. "$(dirname "$0")/common.sh"

for version in 3.26.1 3.30.3 3.31.6 4.1.2 4.4.2; do
    venv "releases/$version" "cmake==$version"
done
# The date has them installed again each day.
once releases/newest sh -c 'python3 -m venv "$0" && "$0/bin/pip" install --quiet cmake ninja' "$TOOLS/releases/newest" "$(date +%F)"
