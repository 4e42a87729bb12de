#!/usr/bin/env bash
# A compiler that targets glibc 2.28, and one that targets musl.
. "$(dirname "$0")/common.sh"

group cxx
conda gxx228 gxx_linux-64=13 sysroot_linux-64=2.28
debian musl-tools
