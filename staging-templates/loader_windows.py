"""Makes Windows find the DLLs of this package's native code, whatever PATH holds. Added by whlfactory.

Windows reuses a DLL that is already loaded, whichever folder it came from.
"""

import ctypes
import glob
import itertools
import os
import sys
from typing import List

assert sys.platform == "win32"

# From other wheels: the requirement, its folders under sys.path with colons between, and a name or glob.
DEPENDED: List[List[str]] = []
# From this wheel, relative to this file: those to load now, and those that may wait until needed.
BUNDLED: List[str] = []
LINKED: List[str] = []
# The same, for those that may be in the library wheel.
SHAREABLE: List[str] = []
# That wheel's requirement, dist-info folder and own folder, and the way from here to site-packages.
LIBRARY_WHEEL: List[str] = []

HERE = os.path.dirname(os.path.abspath(__file__))
# Where a DLL's own imports are looked for: beside it, in the added folders, in Python's and in Windows'.
SAFE_FOLDERS = 0x1100
NO_DIALOGS = 0x8001

kernel32 = ctypes.WinDLL("kernel32")
kernel32.LoadLibraryExW.restype = ctypes.c_void_p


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


def load(library: str, flags: int = SAFE_FOLDERS) -> bool:
    mode = ctypes.c_ulong()
    kernel32.SetThreadErrorMode(NO_DIALOGS, ctypes.byref(mode))
    handle = kernel32.LoadLibraryExW(library, None, flags)
    kernel32.SetThreadErrorMode(mode, None)
    return bool(handle)


def preload(file: str) -> None:
    # It may lack a driver, or a DLL that another package has yet to load. That is for its users to report.
    if not load(file):
        folders = os.environ.get("PATH", "").split(os.pathsep)
        if os.path.dirname(file) not in folders:
            os.environ["PATH"] = os.pathsep.join([*folders, os.path.dirname(file)])


def find_depended(requirement: str, folders: str, pattern: str) -> List[str]:
    for entry, folder in itertools.product(sys.path, folders.split(":")):
        if isinstance(entry, str):
            place = os.path.abspath(os.path.join(entry, folder))
            found = glob.glob(os.path.join(glob.escape(place), pattern))
            if found:
                # NVRTC's wheel has a second build of each DLL.
                return sorted(file for file in found if ".alt" not in os.path.basename(file))
    # conda and NVIDIA's installer put the same DLLs on PATH. A glob stands for one that nothing links.
    if "*" not in pattern and not load(pattern, flags=0):
        raise ImportError(f'{pattern} is missing. Install it with: pip install "{requirement}"')
    return []


def prepare() -> None:
    now = [file for dependency in DEPENDED for file in find_depended(*dependency)]
    now += [locate(path) for path in BUNDLED]
    later = [locate(path) for path in SHAREABLE if locate(path) != beside(path)] + [
        locate(it) for it in LINKED
    ]
    for folder in sorted({os.path.dirname(file) for file in now + later}):
        kernel32.AddDllDirectory(folder)
    # Imports pay no heed to added folders before Python 3.8, nor in conda's builds before 3.10.
    for file in now if sys.version_info >= (3, 10) else now + later:
        preload(file)


prepare()
