#!/usr/bin/env bash
# NVIDIA's wheels for Windows, and the judge of Windows wheels.
. "$(dirname "$0")/common.sh"

install_for_windows() {
    python3 -m pip install --quiet --only-binary=:all: --no-deps --no-cache-dir --platform win_amd64 \
        --target "$TOOLS/$1" "${@:2}"
}

venv delvewheel delvewheel
once dlls11 install_for_windows dlls11 nvidia-cuda-runtime-cu11
once dlls13 install_for_windows dlls13 'nvidia-cuda-runtime==13.*'
once dlls12 install_for_windows dlls12 nvidia-cuda-runtime-cu12 nvidia-cublas-cu12 nvidia-curand-cu12 \
    'nvidia-cudnn-cu12==9.*' nvidia-cuda-nvrtc-cu12 tensorrt-lean-cu12-libs
