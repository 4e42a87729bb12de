#!/usr/bin/env bash
# The compiler caches, and the servers behind distributed and shared compiling.
. "$(dirname "$0")/common.sh"

group ccache
conda redis redis-server
debian distcc
