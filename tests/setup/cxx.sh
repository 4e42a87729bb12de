#!/usr/bin/env bash
# A C++ compiler and its library.
. "$(dirname "$0")/common.sh"

command -v c++ >/dev/null || debian g++
group ccache
