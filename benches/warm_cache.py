"""The demo's CUDA flavour in a new checkout, with the ccache that another checkout has filled."""

from __future__ import annotations

import json
import shutil
from pathlib import Path

from measure import Bench, Contender, Sample, whlfactory
from projects import VERSIONS

DEMO = Path(__file__).resolve().parent.parent / "recipes/demo"


def contenders(bench: Bench) -> list[Contender]:
    def build(folder: Path, checkout: str) -> Sample:
        shutil.copytree(DEMO, folder / checkout, ignore=shutil.ignore_patterns("build"))
        arguments = [checkout, "--python", VERSIONS, "--flavour", "cuda", "--launcher", "ccache"]
        variables = {"CCACHE_DIR": str(folder / "ccache"), "CUDA_HOME": str(bench.tools / "cu12")}
        sample = whlfactory(bench, [*arguments, "--report", "report.json"], folder, **variables)
        cells = json.loads((folder / "report.json").read_text())["cells"]
        sample.notes = {name: sum(cell[name] for cell in cells) for name in ("compiled", "cached")}
        return sample

    def warm(folder: Path) -> Sample:
        build(folder, "first")
        return build(folder, "second")

    return [Contender("warm ccache", warm), Contender("cold ccache", lambda folder: build(folder, "first"))]
