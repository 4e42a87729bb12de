"""Has `cythonize` translate each file in this machine's Python, and not in the slow, emulated one.

Run as a script, it is that other process. The same release of Cython is installed for both.
"""

import importlib
import os
import pickle
import subprocess
import sys
import types
from typing import Any, Dict, Iterator

PLAIN_TYPES = (str, bytes, int, float, type(None))


def cython_modules() -> Iterator[types.ModuleType]:
    return (module for name, module in list(sys.modules.items()) if name.startswith("Cython.") and module)


def is_patched() -> bool:
    """Whether the project has put code of its own into Cython. That cannot go to another process."""
    cython = os.path.dirname(str(sys.modules["Cython"].__file__))
    known_places = (cython, os.path.dirname(os.__file__), __file__, "<")
    for module in cython_modules():
        values = list(vars(module).values())
        for value in list(values):
            if isinstance(value, type):
                values.extend(vars(value).values())
        for value in values:
            function = value.__func__ if isinstance(value, (staticmethod, classmethod)) else value
            if isinstance(function, types.FunctionType) and not function.__code__.co_filename.startswith(
                known_places
            ):
                return True
    return False


def settings() -> Dict[str, Dict[str, Any]]:
    """The variables of Cython's modules. Projects set options there."""
    found = {}
    for module in cython_modules():
        public = {name: value for name, value in vars(module).items() if not name.startswith("__")}
        found[module.__name__] = {name: it for name, it in public.items() if isinstance(it, PLAIN_TYPES)}
    options = sys.modules["Cython.Compiler.Options"]
    found[options.__name__]["_directive_defaults"] = options.get_directive_defaults()
    return found


def install(dependencies: Any) -> None:
    python = os.path.join(sys.prefix, "native", "bin", "python")
    emulated = dependencies.cythonize_one

    def cythonize_one(*arguments: Any, **keys: Any) -> Any:
        if os.path.exists(python) and not is_patched():
            try:
                request = pickle.dumps((sys.path, settings(), pickle.dumps((arguments, keys))))
            except (pickle.PicklingError, AttributeError, TypeError):
                return emulated(*arguments, **keys)
            if subprocess.run([python, "-I", "-B", __file__], input=request).returncode == 0:
                return None
        # An error then comes in the form that the project expects.
        return emulated(*arguments, **keys)

    dependencies.cythonize_one = cythonize_one


def translate() -> None:
    path, variables, call = pickle.load(sys.stdin.buffer)
    dependencies = importlib.import_module("Cython.Build.Dependencies")
    importlib.import_module("Cython.Compiler.Main")
    for name, values in variables.items():
        if name in sys.modules or name.startswith("Cython.Compiler."):
            vars(importlib.import_module(name)).update(values)
    # Cython looks there for .pxd files.
    sys.path += [folder for folder in path if "lib-dynload" not in folder]
    arguments, keys = pickle.loads(call)
    dependencies.cythonize_one(*arguments, **keys)


if __name__ == "__main__":
    translate()
