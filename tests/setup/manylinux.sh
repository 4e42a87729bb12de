#!/usr/bin/env bash
# A cache in which whlfactory keeps the compilers that it fetches, and a Python and a C++ library as old as RHEL 8's.
. "$(dirname "$0")/common.sh"

# The checksum empties the cache whenever the code that fills it changes.
make_cache() { mkdir "$TOOLS/manylinux"; }

group cxx
once manylinux make_cache "$(cd "$SETUP"/../../src && find manylinux emulation -type f | sort | xargs cat | cksum)"
conda old-libraries --no-deps libstdcxx-ng=8.5 libgcc-ng=8.5
CONDA_OVERRIDE_GLIBC=2.17 conda old-python python=3.12
debian zlib1g-dev libssl-dev
