"""Imports a project's Python files from its folder, and its built files from here. Added by whlfactory."""

import importlib
import importlib.util
import os
import sys
from typing import Any, Dict

# The project's file for each module.
SOURCES: Dict[str, str] = {}

HERE = os.path.dirname(os.path.abspath(__file__))
LOADER = "_whlfactory_loader"


class Finder:
    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> Any:
        file = SOURCES.get(name)
        if file is None:
            return None
        if not os.path.exists(file):
            raise ModuleNotFoundError(f"{file} is gone: install the project again", name=name)
        if os.path.basename(file) != "__init__.py":
            return importlib.util.spec_from_file_location(name, file)
        installed = os.path.join(HERE, *name.split("."))
        # What is built comes from here, and a module that is new in the project from there.
        folders = [installed, os.path.dirname(file)]
        spec: Any = importlib.util.spec_from_file_location(name, file, submodule_search_locations=folders)
        if os.path.exists(os.path.join(installed, LOADER + ".py")):
            run_package = spec.loader.exec_module

            def load_libraries_first(package: Any) -> None:
                importlib.import_module(name + "." + LOADER)
                run_package(package)

            spec.loader.exec_module = load_libraries_first
        return spec


sys.meta_path.insert(0, Finder)
