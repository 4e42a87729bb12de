"""Distances between points, on the CPU or on a CUDA or HIP device."""

import os
from array import array
from typing import List, NamedTuple, Sequence, Tuple

from . import _native

__all__ = ["Info", "distances", "get_include", "info", "nearest"]

Points = Sequence[Sequence[float]]


class Info(NamedTuple):
    """How the package was built, and what it finds on this machine."""

    backend: str  # "cpu", "cuda" or "hip"
    precision: str  # "single" or "double"
    checks_finite: bool
    runtime_version: int  # as the GPU runtime reports it; 0 without one
    device_count: int  # with none, the CPU computes
    python: Tuple[int, int]  # the version of the headers that the module was compiled with


def info() -> Info:
    return Info(*_native.info())


def distances(points: Points, others: Points) -> List[List[float]]:
    """The Euclidean distances: a row for each of `points`, a column for each of `others`."""
    flat = array("d", _native.distances(*_packed(points), *_packed(others)))
    width = len(others)
    return [flat[row * width : (row + 1) * width].tolist() for row in range(len(points))]


def nearest(points: Points, among: Points) -> List[int]:
    """For each of `points`, the index of the closest point in `among`. The first wins a tie."""
    return array("Q", _native.nearest(*_packed(points), *_packed(among))).tolist()


def get_include() -> str:
    """The folder to put on a C++ compiler's include path, for `#include <demo/demo.h>`."""
    return os.path.join(os.path.dirname(__file__), "include")


def _packed(points: Points) -> Tuple[bytes, int]:
    sizes = {len(point) for point in points}
    if len(sizes) > 1:
        raise ValueError("the points differ in dimensions")
    return array("d", [x for point in points for x in point]).tobytes(), max(sizes, default=1)
