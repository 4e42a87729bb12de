"""Calls one PEP 517 hook in the current folder: QUESTION FOLDER BACKEND [BACKEND_PATH...].

The answer goes to the file FOLDER/QUESTION, since backends print freely.
"""

import importlib
import os
import sys
import tempfile
from typing import Any, List


def load(reference: str, backend_path: List[str]) -> Any:
    sys.path[:0] = map(os.path.abspath, backend_path)
    module, _, attributes = reference.partition(":")
    backend = importlib.import_module(module)
    for attribute in attributes.replace(".", " ").split():
        backend = getattr(backend, attribute)
    return backend


def divert_egg_info(folder: str) -> None:
    """setuptools would write an .egg-info folder into the source just to list its requirements."""
    command: Any = importlib.import_module("setuptools.command.egg_info").egg_info
    finalize = command.finalize_options

    def finalize_elsewhere(self: Any) -> None:
        self.egg_base = folder
        finalize(self)

    command.finalize_options = finalize_elsewhere


def requires(backend: Any, folder: str) -> str:
    if "setuptools" in sys.modules:
        divert_egg_info(tempfile.mkdtemp(dir=folder))
    hook = getattr(backend, "get_requires_for_build_wheel", None)
    return "\n".join(hook() if hook else [])


def main(question: str, folder: str, reference: str, *backend_path: str) -> None:
    backend = load(reference, list(backend_path))
    if not hasattr(backend, "prepare_metadata_for_build_wheel"):
        sys.exit("it has no prepare_metadata_for_build_wheel hook, so only a whole build would tell")
    if question == "requires":
        answer = requires(backend, folder)
    else:
        answer = backend.prepare_metadata_for_build_wheel(folder)
    with open(os.path.join(folder, question), "w", encoding="utf-8") as file:
        file.write(answer)


if __name__ == "__main__":
    main(*sys.argv[1:])
