#!/usr/bin/env bash
# A Python for musl, and the cache in which whlfactory keeps the cross tools that it fetches.
. "$(dirname "$0")/common.sh"

musl_python() { "$SETUP/musl-python" "$@"; }

group musl manylinux
once foreign/musl musl_python foreign/musl musl-gcc
