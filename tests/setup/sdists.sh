#!/usr/bin/env bash
# Real sdists that are written for scikit-build-core.
. "$(dirname "$0")/common.sh"

download_sdists() {
    PATH="$TOOLS/judges/bin:$PATH" pip download --quiet --no-deps --dest "$TOOLS/sdists" \
        --no-binary spglib,soxr,iminuit,awkward-cpp "$@"
}

group cxx
once sdists download_sdists spglib==2.6.0 soxr==1.2.0 iminuit==2.33.0 awkward-cpp==59
