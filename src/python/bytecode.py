"""Keeps the bytecode of an environment's packages in a cache, by their content.

Each cell has a new environment, and would compile setuptools and its like again. That takes a second, and
many under an emulator. Bytecode is the same on every processor.
"""

import _imp
import marshal
import os
import sys
from importlib.machinery import SourceFileLoader

# `typing` takes long to import.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

CACHE = os.fsdecode(bytes.fromhex("${cache}"))


def install() -> None:
    loader: Any = SourceFileLoader
    internals: Any = _imp
    compile_source = loader.source_to_code
    # The project's own files are left alone, since a backend may put their bytecode in the wheel.
    places = (
        os.path.dirname(__file__),
        os.path.realpath(os.path.dirname(__file__)),
        os.path.dirname(os.__file__),
    )
    folder = os.path.join(CACHE, f"{sys.hexversion:x}-{sys.flags.optimize}")

    def source_to_code(self: "Any", source: "Any", path: "Any", *rest: "Any", **keys: "Any") -> "Any":
        if keys or not isinstance(source, bytes) or not str(path).startswith(places):
            return compile_source(self, source, path, *rest, **keys)
        file = os.path.join(folder, b"".join(internals.source_hash(key, source) for key in (1, 2)).hex())
        try:
            with open(file, "rb") as stored:
                code = marshal.loads(stored.read())
            internals._fix_co_filename(code, str(path))
        except (OSError, EOFError, ValueError):
            code = compile_source(self, source, path, *rest)
            store(file, marshal.dumps(code))
        return code

    loader.source_to_code = source_to_code


def store(file: str, content: bytes) -> None:
    partial = f"{file}.{os.urandom(8).hex()}"
    try:
        os.makedirs(os.path.dirname(file), exist_ok=True)
        with open(partial, "wb") as output:
            output.write(content)
        os.replace(partial, file)
    except OSError:
        # A full or read-only cache costs only time.
        return


if sys.implementation.name == "cpython" and sys.version_info >= (3, 7):
    install()
