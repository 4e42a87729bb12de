"""The exponential series, from shared libraries that know nothing of Python."""

import ctypes
import sys
from pathlib import Path
from typing import List, Optional, Sequence


def _path(name: str) -> Path:
    suffix = {"win32": ".dll", "darwin": ".dylib"}.get(sys.platform, ".so")
    return Path(__file__).parent / "bin" / (name + suffix)


_core = ctypes.CDLL(str(_path("core")))

is_debug = bool(_core.series_is_debug())
has_cuda = hasattr(_core, "series_exp_on_device")
has_formula = _path("formula").exists()


def device_count() -> int:
    return int(_core.series_device_count()) if has_cuda else 0


def exp(values: Sequence[float], on_device: bool = False) -> List[float]:
    """Accurate to twelve digits between -2 and 2."""
    array = (ctypes.c_double * len(values))(*values)
    count = ctypes.c_size_t(len(values))
    if not on_device:
        _core.series_exp(array, array, count)
    elif not has_cuda:
        raise RuntimeError("this build of series has no CUDA code")
    else:
        _core.series_exp_on_device.restype = ctypes.c_char_p
        complaint: Optional[bytes] = _core.series_exp_on_device(array, array, count)
        if complaint:
            raise RuntimeError(complaint.decode())
    return list(array)


def evaluate(formula: str) -> float:
    """A formula in reverse Polish notation, such as "1 exp 2 *"."""
    if not has_formula:
        raise RuntimeError("this build of series was made without --with formula")
    result = ctypes.c_double()
    if not ctypes.CDLL(str(_path("formula"))).series_evaluate(formula.encode(), ctypes.byref(result)):
        raise ValueError(f"cannot evaluate {formula!r}")
    return result.value
