#!/usr/bin/env bash
# Three real GPU compilers, none of which needs a GPU: conda-forge's nvcc 12, NVIDIA's nvcc 13 and Debian's hipcc.
. "$(dirname "$0")/common.sh"

conda cu12 'cuda-version=12.*' cuda-nvcc-impl cuda-cudart-dev cuda-cuobjdump
once cu13 python3 -m pip install --quiet --only-binary=:all: --target "$TOOLS/cu13" \
    'nvidia-cuda-nvcc==13.*' 'nvidia-cuda-runtime==13.*' 'nvidia-cuda-cccl==13.*' 'nvidia-cuda-crt==13.*' 'nvidia-nvvm==13.*'
debian hipcc libamdhip64-dev
