"""Starts a program that is installed in site-packages, beside its shared libraries. Added by whlfactory."""

import os
import signal
import sys

PROGRAM: str = ""


def undo_python() -> None:
    """Takes back what Python changes when it starts, which the program would inherit."""
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    # In the C locale, Python sets LC_CTYPE. Linux still has the variables that the process began with.
    try:
        with open("/proc/self/environ", "rb") as file:
            original = file.read().split(b"\0")
    except OSError:
        return
    os.environ.pop("LC_CTYPE", None)
    for name, _, value in (entry.partition(b"=") for entry in original):
        if name == b"LC_CTYPE":
            os.environb[name] = value


# The first entry is this script's folder; `pip install --target` puts the packages one above it.
for folder in [*sys.path, os.path.dirname(sys.path[0])]:
    program = os.path.join(folder, PROGRAM)
    if os.path.isfile(program):
        undo_python()
        os.execv(program, [program, *sys.argv[1:]])
sys.exit(f"{PROGRAM} is not installed for {sys.executable}")
