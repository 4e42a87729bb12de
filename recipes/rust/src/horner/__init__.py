"""Polynomials at many points, on the CPU or on a CUDA or HIP device."""

from ._native import BACKEND, PRECISION, devices, evaluate, launch

__all__ = ["BACKEND", "PRECISION", "devices", "evaluate", "launch"]
