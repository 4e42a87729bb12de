#!/usr/bin/env bash
# A compiler that targets musl.
. "$(dirname "$0")/common.sh"

debian musl-tools
