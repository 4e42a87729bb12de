"""Calls cuDNN, NVRTC and TensorRT's lean runtime. None of these calls needs a GPU."""

from ._native import compile_to_ptx, cudnn_version, tensorrt_version

__all__ = ["compile_to_ptx", "cudnn_version", "tensorrt_version"]
