"""Imports MODULE, and fails unless it came from this environment."""

import os
import sys

name = sys.argv[1]
# Unlike importlib.import_module, this keeps the import machinery out of the traceback.
__import__(name)
module = sys.modules[name]
file = getattr(module, "__file__", None)
places = [file] if file else list(getattr(module, "__path__", ()))
inside = os.path.join(os.path.realpath(sys.prefix), "")
if not places or not all(os.path.realpath(place).startswith(inside) for place in places):
    sys.exit(f"{name} came from {', '.join(places) or 'Python itself'}, not from the installed wheel")
