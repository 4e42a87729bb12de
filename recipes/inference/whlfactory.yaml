# Needs no GPU and no CUDA toolkit, only NVIDIA's wheels in some folder:
#
#   pip install --no-deps --target nv nvidia-cudnn-cu12 nvidia-cublas-cu12 nvidia-cuda-nvrtc-cu12 tensorrt-lean-cu12-libs
#   NVIDIA_WHEELS=$PWD/nv whlfactory recipes/inference

build:
  define: {NVIDIA_WHEELS: "${env.NVIDIA_WHEELS}"}

runtime:
  search: ["${env.NVIDIA_WHEELS}"]

flavours:
  # Everything in one wheel.
  bundled:
    runtime: {bundle: [cudnn, nvrtc, tensorrt-lean]}
  # A far smaller wheel: pip fetches cuDNN and NVRTC.
  depend:
    runtime: {depend: [cudnn, nvrtc], bundle: [tensorrt-lean]}

test:
  command: python ${source}/tests/test_inference.py
