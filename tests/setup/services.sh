#!/usr/bin/env bash
# The linter of workflows, and the servers behind distributed and shared compiling.
. "$(dirname "$0")/common.sh"

conda actionlint actionlint shellcheck
conda redis redis-server
debian distcc
