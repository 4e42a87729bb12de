"""Removes search paths from binaries. Its argument lists each file with the paths to remove."""

import json
import subprocess
import sys

from delocate.tools import get_rpaths, replace_signature  # type: ignore[import-not-found]

for file, search_paths in json.loads(sys.argv[1]):
    for search_path in search_paths:
        # A path may be listed twice, and Apple's tool removes one entry at a time.
        if search_path in get_rpaths(file):
            subprocess.check_call(["install_name_tool", "-delete_rpath", search_path, file])
    # On arm64, macOS loads nothing whose signature is out of date.
    replace_signature(file, "-")
