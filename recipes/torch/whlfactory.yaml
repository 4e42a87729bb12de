# A torch extension with a CUDA kernel, built by its own setup.py. It needs a CUDA 12 toolkit, and no GPU:
#
#   whlfactory recipes/torch --python 3.11,3.12

guard: {core: [csrc/operator.cpp, csrc/kernel.cu]}

# One flavour for each torch release. Its name is the wheel's label, as in axpy-1.0+torch2.8.
flavours:
  torch2.8: {gpu: {archs: [8.0, 9.0+PTX]}, build: {requires: [torch==2.8.*]}, wheel: {requires: [torch==2.8.*]}}
  torch2.9: {gpu: {archs: [8.0, 9.0+PTX]}, build: {requires: [torch==2.9.*]}, wheel: {requires: [torch==2.9.*]}}

test:
  command: python ${source}/tests/test_axpy.py
