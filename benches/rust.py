"""A PyO3 project for four interpreters: whlfactory beside maturin."""

from __future__ import annotations

import json
import shutil
import subprocess
from pathlib import Path

from measure import Bench, Command, Contender, Sample, measure, whlfactory
from projects import VERSIONS

SDIST = "rpds_py-0.27.1"


def contenders(bench: Bench) -> list[Contender]:
    sdist = bench.tools / "crates" / f"{SDIST}.tar.gz"
    plan = subprocess.check_output(
        [bench.whlfactory, "plan", sdist, "--python", VERSIONS, "--format", "json"]
    )
    pythons = [cell["interpreter"] for cell in json.loads(plan)["cells"]]

    def unpack(folder: Path) -> Path:
        shutil.unpack_archive(sdist, folder)
        # Neither is timed while it downloads crates.
        subprocess.run(["cargo", "fetch", "--quiet"], cwd=folder / SDIST, check=True)
        return folder / SDIST

    def ours(folder: Path) -> Sample:
        return whlfactory(bench, [unpack(folder), "--python", VERSIONS], folder)

    def maturin(folder: Path) -> Sample:
        build: Command = [bench.tools / "maturin/bin/maturin", "build", "--release", "--out", "dist"]
        return measure([*build, "-m", unpack(folder) / "Cargo.toml", "-i", *pythons], folder)

    return [Contender("whlfactory", ours), Contender("maturin", maturin)]
