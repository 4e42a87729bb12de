#!/usr/bin/env bash
# A GCC that knows #embed.
. "$(dirname "$0")/common.sh"

conda gcc15 gcc_impl_linux-64=15
