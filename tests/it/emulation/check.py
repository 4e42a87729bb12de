"""A wheel's test. This Python, and others that it starts, must see what the build has seen."""

import platform
import struct
import subprocess
import sys

from sample import _native

assert _native.seen == f"{platform.machine()} {struct.calcsize('l') * 8} {sys.byteorder}", _native.seen
for python in (sys.executable, "python"):
    said = subprocess.check_output([python, "-c", "import sample; print(sample.minor)"])
    assert int(said) == sys.version_info[1]
subprocess.check_call([sys.executable, "-c", "import sample"], env={})
assert subprocess.check_output("uname -m", shell=True).decode().strip() == platform.machine()
