#!/usr/bin/env bash
# Real sdists: some for scikit-build-core, and some that their own backend builds.
. "$(dirname "$0")/common.sh"

download_sdists() {
    PATH="$TOOLS/judges/bin:$PATH" pip download --quiet --no-deps --dest "$TOOLS/sdists" \
        --no-binary spglib,soxr,iminuit,awkward-cpp "$@"
}

download_own() {
    "$TOOLS/judges/bin/python" "$SETUP/download.py" "$TOOLS/own-sdists" "$@"
}

download_with_libraries() {
    "$TOOLS/judges/bin/python" "$SETUP/download.py" "$TOOLS/library-sdists" "$@"
}

group cxx
once sdists download_sdists spglib==2.6.0 soxr==1.2.0 iminuit==2.33.0 awkward-cpp==59
once own-sdists download_own \
    brotli==1.2.1 hiredis==3.5.0 marisa-trie==1.4.2 qdldl==0.1.9.post1 blosc==1.11.4 pywavelets==1.9.0 \
    torch-scatter==2.1.2 argon2-cffi-bindings==26.2.0 bitarray==3.13.0 coverage==7.18.1 frozenlist==1.8.0 \
    greenlet==3.5.6 httptools==0.9.0 lz4==4.4.5 markupsafe==3.0.4 mmh3==5.3.2 multidict==7.3.0 psutil==7.2.2 \
    setproctitle==1.3.8 simplejson==4.3.0 tornado==6.6.2 ujson==6.1.0 xxhash==4.1.0 \
    sparse-dot-topn==1.2.1 jarowinkler==1.2.3 \
    msgpack==1.1.2 bottleneck==1.6.0 pynacl==1.6.2 bcrypt==5.0.0 kiwisolver==1.4.9
once library-sdists download_with_libraries pyyaml==6.0.3 shapely==2.1.2
venv cibuildwheel 'cibuildwheel==4.4.*'
