"""Hides the calls that Wine lacks. Run as a script, it also makes an empty environment in FOLDER."""

import sys

if sys.platform == "win32":
    import _winapi

    sys.modules["_wmi"] = None
    vars(_winapi).pop("CopyFile2", None)

if __name__ == "__main__":
    import venv

    venv.create(sys.argv[1])
