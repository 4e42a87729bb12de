#!/usr/bin/env bash
# Installs nothing: checks that a test may mount a file system in a user namespace.
. "$(dirname "$0")/common.sh"

unshare --map-root-user --mount true
