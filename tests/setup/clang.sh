#!/usr/bin/env bash
# Clang, beside the machine's GCC.
. "$(dirname "$0")/common.sh"

command -v clang >/dev/null || debian clang
