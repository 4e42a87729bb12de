#!/usr/bin/env bash
# conda-forge's nvcc 12 and NVIDIA's nvcc 13. Neither needs a GPU.
. "$(dirname "$0")/common.sh"

group cxx
conda cu12 'cuda-version=12.*' cuda-nvcc-impl cuda-cudart-dev cuda-cuobjdump
once cu13 python3 -m pip install --quiet --only-binary=:all: --target "$TOOLS/cu13" \
    'nvidia-cuda-nvcc==13.*' 'nvidia-cuda-runtime==13.*' 'nvidia-cuda-cccl==13.*' 'nvidia-cuda-crt==13.*' 'nvidia-nvvm==13.*'
