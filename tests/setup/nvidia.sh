#!/usr/bin/env bash
# NVIDIA's runtime wheels for Linux.
. "$(dirname "$0")/common.sh"

install_nvidia() {
    python3 -m pip install --quiet --only-binary=:all: --no-deps --no-cache-dir --target "$TOOLS/nv" "$@"
}

once nv install_nvidia nvidia-cuda-runtime-cu12 nvidia-cublas-cu12 nvidia-curand-cu12 'nvidia-cudnn-cu12==9.*' \
    nvidia-cuda-nvrtc-cu12 tensorrt-lean-cu12-libs
