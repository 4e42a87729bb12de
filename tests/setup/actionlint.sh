#!/usr/bin/env bash
# The linters of workflows and of their scripts.
. "$(dirname "$0")/common.sh"

conda actionlint actionlint shellcheck
