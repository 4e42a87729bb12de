"""Copies what the binaries in a tree need into it, with delocate, and prints the originals' paths."""

import fnmatch
import json
import os
import sys

from delocate.delocating import delocate_path, filter_system_libs  # type: ignore[import-not-found]
from delocate.tools import set_install_id  # type: ignore[import-not-found]

request = json.loads(sys.argv[1])


def is_wanted(path: str) -> bool:
    name = os.path.basename(path)
    stem = name.split(".")[0]
    is_external = any(fnmatch.filter([name, stem, f"{stem}.so"], glob) for glob in request["external"])
    return filter_system_libs(path) and not is_external


# delocate searches these. Set any earlier, they would also steer the loading of this Python.
os.environ["DYLD_LIBRARY_PATH"] = os.pathsep.join(request["first"])
os.environ["DYLD_FALLBACK_LIBRARY_PATH"] = os.pathsep.join(request["last"])
# What stays missing is either external or refused afterwards.
copied = delocate_path(request["tree"], request["libs"], copy_filt_func=is_wanted, ignore_missing=True)
for original in copied:
    # Under its old install name, a copy could be taken for another wheel's.
    name = os.path.join(os.path.basename(request["libs"]), os.path.basename(original))
    set_install_id(os.path.join(os.path.dirname(request["libs"]), name), f"/DLC/{name}")
print(json.dumps(sorted(copied)))
