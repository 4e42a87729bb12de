"""Loads the shared libraries that this package's native code would not find by itself. Added by whlfactory.

The dynamic linker reuses a library that is already loaded, whichever folder it came from.
"""

import contextlib
import ctypes
import glob
import itertools
import os
import sys
from typing import List

# From other wheels: the requirement, its folders under sys.path with colons between, and a name or glob.
DEPENDED: List[List[str]] = []
# From this wheel, relative to this file.
BUNDLED: List[str] = []
# The same, for those that may be in the library wheel.
SHAREABLE: List[str] = []
# That wheel's requirement, dist-info folder and own folder, and the way from here to site-packages.
LIBRARY_WHEEL: List[str] = []

HERE = os.path.dirname(os.path.abspath(__file__))


def beside(path: str) -> str:
    return os.path.normpath(os.path.join(HERE, path))


def locate(path: str) -> str:
    """The library wheel has each file at the same path under its own folder, in any entry of sys.path."""
    if not LIBRARY_WHEEL or os.path.exists(beside(path)):
        return beside(path)
    requirement, dist_info, folder, top = LIBRARY_WHEEL
    for entry in [beside(top), *sys.path]:
        if isinstance(entry, str) and os.path.isdir(os.path.join(entry, dist_info)):
            return os.path.abspath(os.path.join(entry, folder, os.path.relpath(beside(path), beside(top))))
    raise ImportError(f'{os.path.basename(path)} is missing. Install it with: pip install "{requirement}"')


def load(library: str, advice: str = "") -> None:
    try:
        ctypes.CDLL(library)
    except OSError as error:
        raise ImportError(f"{error}{advice}") from None


def load_depended(requirement: str, folders: str, pattern: str) -> None:
    for entry, folder in itertools.product(sys.path, folders.split(":")):
        if isinstance(entry, str):
            found = glob.glob(os.path.join(glob.escape(os.path.abspath(entry)), folder, pattern))
            if found:
                load(min(found))
                return
    # conda and system packages put the same libraries where the dynamic linker looks. A glob stands for
    # a library that nothing links, so its absence need not stop the import.
    if "*" not in pattern:
        load(pattern, f'. Install it with: pip install "{requirement}"')


for dependency in DEPENDED:
    load_depended(*dependency)
for path in BUNDLED:
    load(locate(path))
# Search paths lead to a library wheel that is in the same site-packages.
if LIBRARY_WHEEL and not os.path.isdir(beside(os.path.join(LIBRARY_WHEEL[3], LIBRARY_WHEEL[1]))):
    for path in [it for it in SHAREABLE if locate(it) != beside(it)]:
        # It may lack a driver, or a library that another package has yet to load. Its users will say so.
        with contextlib.suppress(OSError):
            ctypes.CDLL(locate(path))
