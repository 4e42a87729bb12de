"""This package stands in for an extension module that is in no package, and gives way to it."""

import importlib.util
import os
import sys

# The module's file name.
EXTENSION: str = ""


def become_extension() -> None:
    site = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    spec = importlib.util.spec_from_file_location(__name__, os.path.join(site, EXTENSION))
    assert spec and spec.loader
    # A module that looks itself up while it starts must not find this file.
    del sys.modules[__name__]
    module = sys.modules[__name__] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)


become_extension()
