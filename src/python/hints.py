"""Prints the group, name and folder of each CMake entry point in SITE, each field after a NUL."""

import configparser
import importlib
import os
import sys
from pathlib import Path
from typing import Any, Iterator, List


class EntryPoints(configparser.ConfigParser):
    def optionxform(self, optionstr: str) -> str:
        return optionstr


def folders(reference: str) -> List[str]:
    """An entry point leads to a package, or to the name of one."""
    module, _, attributes = reference.partition("[")[0].partition(":")
    target: Any = importlib.import_module(module.strip())
    for attribute in attributes.replace(".", " ").split():
        target = getattr(target, attribute)
    if isinstance(target, str):
        target = importlib.import_module(target)
    return list(getattr(target, "__path__", None) or [os.path.dirname(target.__file__)])


def fields(site: Path) -> Iterator[str]:
    for file in sorted(site.glob("*-info/entry_points.txt")):
        groups = EntryPoints(delimiters=["="], interpolation=None, strict=False)
        groups.read(str(file), encoding="utf-8")
        for group in filter(groups.has_section, ["cmake.prefix", "cmake.module", "cmake.root"]):
            for name, reference in sorted(groups[group].items()):
                for folder in folders(reference):
                    yield from (group, name, folder)


answer = "".join("\0" + field for field in fields(Path(sys.argv[1])))
# What the packages printed must come before the answer.
sys.stdout.flush()
sys.stdout.buffer.write(os.fsencode(answer))
