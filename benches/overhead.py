"""The launcher's own time for one compile: for a new object, and for a stored one."""

from __future__ import annotations

import json
import os
import subprocess
from pathlib import Path

from measure import Bench, Contender, Sample

# A backend that times compiles through the launcher, and takes away what the compiler alone needs.
TIMING = """
import json, os, shutil, statistics, subprocess, time
bare = shutil.which("cc", path=os.environ["PATH"].partition(":")[2])
def took(*command):
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start
def build_wheel(*_):
    files = [f"{number}.c" for number in range(200)]
    for file in files:
        open(file, "w").write("#include <stdio.h>\\nint main(void) { return puts(__FILE__); }")
    time.sleep(0.1)
    new, stored = [], []
    for file in files:
        preprocess, compile = took(bare, "-E", file), took(bare, "-c", file)
        new.append(took("cc", "-c", file) - preprocess - compile)
        stored.append(took("cc", "-c", file) - preprocess)
    with open(os.environ["TIMES"], "w") as times:
        json.dump([statistics.median(new), statistics.median(stored)], times)
    raise SystemExit("there is no wheel to make")
"""


def contenders(bench: Bench) -> list[Contender]:
    def ours(folder: Path) -> Sample:
        (folder / "timing.py").write_text(TIMING)
        system = "[build-system]\nrequires = []\nbuild-backend = 'timing'\nbackend-path = ['.']"
        (folder / "pyproject.toml").write_text(system)
        variables = {**os.environ, "TIMES": str(folder / "times.json")}
        subprocess.run(
            [bench.whlfactory, folder, "--python", "3.12"], env=variables, cwd=folder, capture_output=True
        )
        new, stored = json.loads((folder / "times.json").read_text())
        return Sample(new, 0, {"ms for a new object": new * 1000, "ms for a stored one": stored * 1000})

    return [Contender("whlfactory", ours)]
