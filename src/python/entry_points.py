"""Loads the entry points in the JSON file ENTRIES, and prints MARK before each one that is broken."""

import faulthandler
import importlib
import json
import sys
from typing import Any, Dict

# A module may start its program when it is imported, and never end.
PATIENCE_SECONDS = 120


def fault(entry: Dict[str, Any], has_extras: bool) -> str:
    """Empty if the entry point loads, or lacks only what its users may be meant to install."""
    module = entry["module"]
    try:
        target: Any = importlib.import_module(module)
        for name in filter(None, entry["object"].split(".")):
            target = getattr(target, name)
    except BaseException as error:
        missing = getattr(error, "name", None) if isinstance(error, ImportError) else None
        package = module.split(".")[0]
        if missing and missing.split(".")[0] == package:
            is_excused = entry["needs_extras"] and missing == package
        else:
            # A plug-in is loaded only by its host, which the wheel need not require.
            is_optional = entry["needs_extras"] or has_extras or not entry["is_script"]
            is_excused = is_optional and isinstance(error, (ImportError, SystemExit))
        return "" if is_excused else f"{type(error).__name__}: {error}"
    return "it cannot be called" if entry["is_script"] and not callable(target) else ""


def main() -> None:
    path, mark, has_extras = sys.argv[1:]
    del sys.argv[1:]
    output = sys.stdout
    with open(path, encoding="utf-8") as file:
        entries = json.load(file)
    for index, entry in enumerate(entries):
        faulthandler.dump_traceback_later(PATIENCE_SECONDS, exit=True, file=2)
        problem = fault(entry, has_extras == "true")
        if problem:
            text = " ".join(problem.split()).encode("ascii", "backslashreplace").decode()
            print(f"\n{mark}{index} {text}", file=output, flush=True)


if __name__ == "__main__":
    main()
