"""Where this package keeps its headers and libraries, for projects that build against it."""

import os


def get_include() -> str:
    return os.path.join(get_library_dir(), "include")


def get_library_dir() -> str:
    return os.path.dirname(os.path.abspath(__file__))
