#!/usr/bin/env bash
# The programs that unpack SDK archives.
. "$(dirname "$0")/common.sh"

debian unzip 7zip
