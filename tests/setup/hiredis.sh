#!/usr/bin/env bash
# One small real sdist, for the tests that are not heavy.
. "$(dirname "$0")/common.sh"

download() {
    "$TOOLS/judges/bin/python" "$SETUP/download.py" "$TOOLS/hiredis" "$@"
}

group ccache
once hiredis download hiredis==3.5.0
