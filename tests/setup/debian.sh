#!/usr/bin/env bash
# Debian's Python and its headers.
. "$(dirname "$0")/common.sh"

debian python3-dev
