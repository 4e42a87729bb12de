"""Starts a program that is installed in site-packages, beside its shared libraries. Added by whlfactory."""

import os
import sys

PROGRAM: str = ""

# The first entry is this script's folder; `pip install --target` puts the packages one above it.
for folder in [*sys.path, os.path.dirname(sys.path[0])]:
    program = os.path.join(folder, PROGRAM)
    if os.path.isfile(program):
        os.execv(program, [program, *sys.argv[1:]])
sys.exit(f"{PROGRAM} is not installed for {sys.executable}")
