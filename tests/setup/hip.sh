#!/usr/bin/env bash
# Debian's hipcc and HIP runtime. They need no GPU.
. "$(dirname "$0")/common.sh"

group cxx
debian hipcc libamdhip64-dev
