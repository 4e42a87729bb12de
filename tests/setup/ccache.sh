#!/usr/bin/env bash
# ccache, and a lasting folder in which it keeps the tests' slow compiles.
. "$(dirname "$0")/common.sh"

conda launchers ccache sccache
once object-cache mkdir "$TOOLS/object-cache"
