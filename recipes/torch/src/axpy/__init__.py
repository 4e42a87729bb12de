"""a * x + y, for float32 tensors on the CPU or a CUDA device."""

import torch

from . import _native  # noqa: F401  (it registers the operator)


def axpy(a: float, x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    return torch.ops.axpy.axpy(a, x, y)
