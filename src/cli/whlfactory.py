"""whlfactory as a project's build backend (PEP 517 and 660). Each hook runs the program.

A config setting is one of its flags: `pip install . -C flavour=cuda` passes `--flavour=cuda`.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
from typing import Dict, List, Optional, Union

Settings = Optional[Dict[str, Union[str, List[str]]]]


def _program() -> str:
    """An isolated build has its scripts on PATH, but a user's own environment may not."""
    folders = [os.environ.get("PATH", ""), sysconfig.get_path("scripts")]
    program = shutil.which("whlfactory", path=os.pathsep.join(folders))
    if program is None:
        sys.exit("the program whlfactory is not on PATH: install whlfactory's wheel again")
    return program


def _run(hook: str, folder: str, settings: Settings) -> str:
    command = [_program(), "--hook", hook, "--no-test", "--python", sys.executable, "--out-dir", folder]
    for key, given in (settings or {}).items():
        for value in [given] if isinstance(given, str) else given:
            command.append("--" + key.lstrip("-") + ("=" + value if value else ""))
    done = subprocess.run(command, stdout=subprocess.PIPE)
    if done.returncode:
        sys.exit(done.returncode)
    return os.path.basename(done.stdout.decode().strip())


def build_wheel(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: Optional[str] = None
) -> str:
    return _run("wheel", wheel_directory, config_settings)


def build_editable(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: Optional[str] = None
) -> str:
    return _run("editable", wheel_directory, config_settings)


def build_sdist(sdist_directory: str, config_settings: Settings = None) -> str:
    return _run("sdist", sdist_directory, config_settings)
