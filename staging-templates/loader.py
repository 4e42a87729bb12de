"""Loads the shared libraries that this package's native code would not find by itself. Added by whlfactory.

The dynamic linker reuses a library that is already loaded, whichever folder it came from.
"""

import ctypes
import glob
import os
import sys
from typing import List

# From other wheels: the requirement, its folder under an entry of sys.path, and the file's name or glob.
DEPENDED: List[List[str]] = []
# From this wheel, relative to this file.
BUNDLED: List[str] = []

HERE = os.path.dirname(os.path.abspath(__file__))


def load(library: str, advice: str = "") -> None:
    try:
        ctypes.CDLL(library)
    except OSError as error:
        raise ImportError(f"{error}{advice}") from None


def load_depended(requirement: str, folder: str, pattern: str) -> None:
    for entry in sys.path:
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
    load(os.path.normpath(os.path.join(HERE, path)))
