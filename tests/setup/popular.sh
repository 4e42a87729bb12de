#!/usr/bin/env bash
# Popular wheels in which `verify` must find nothing.
. "$(dirname "$0")/common.sh"

# download_wheels "PLATFORM,... REQUIREMENT..."...
download_wheels() {
    local group platforms requirements
    for group in "$@"; do
        read -r platforms requirements <<<"$group"
        # shellcheck disable=SC2086
        "$TOOLS/judges/bin/pip" download --quiet --no-deps --only-binary=:all: --dest "$TOOLS/popular" \
            --python-version 3.12 --platform ${platforms//,/ --platform } $requirements
    done
}

linux=manylinux_2_28_x86_64,manylinux_2_27_x86_64,manylinux2014_x86_64
once popular download_wheels \
    "$linux numpy==2.3.3 scipy==1.16.2 pillow==11.3.0 cryptography==46.0.1 pyzmq==27.1.0 lxml==6.0.2" \
    "$linux numba==0.62.1 torchvision==0.23.0 nvidia-cuda-runtime-cu12==12.9.79 patchelf==0.17.2.4" \
    "manylinux2014_aarch64 pyyaml==6.0.3" \
    "musllinux_1_1_x86_64 pydantic-core==2.33.2" \
    "win_amd64 numpy==2.3.3 pillow==11.3.0 pyzmq==27.1.0 psutil==7.1.0 nvidia-cuda-runtime-cu12==12.9.79" \
    "macosx_14_0_arm64 numpy==2.3.3 pillow==11.3.0 cryptography==46.0.1 pyzmq==27.1.0" \
    "any setuptools==80.9.0 requests==2.32.5 six==1.17.0"
