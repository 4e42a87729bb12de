"""Real projects for four interpreters: whlfactory beside `uv build` with scikit-build-core."""

from __future__ import annotations

import json
import re
import shutil
import subprocess
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measure import Bench, Contender, Sample, in_turn, measure, whlfactory

VERSIONS = "3.10,3.11,3.12,3.13"
SDISTS = {"awkward-cpp": "awkward_cpp-59", "spglib": "spglib-2.6.0", "iminuit": "iminuit-2.33.0"}
FIXED = ["-Cbuild-dir=build/fixed"]


class Peer:
    """`uv build` of one sdist."""

    def __init__(self, bench: Bench, sdist: Path, versions: str) -> None:
        plan = subprocess.check_output(
            [bench.whlfactory, "plan", sdist, "--python", versions, "--format", "json"]
        )
        self.sdist = sdist
        self.pythons: list[str] = [cell["interpreter"] for cell in json.loads(plan)["cells"]]

    def unpack(self, folder: Path) -> Path:
        shutil.unpack_archive(self.sdist, folder / "source")
        return next((folder / "source").iterdir())

    def run(
        self, folder: Path, chosen: Sequence[str], options: Sequence[str] = (), **variables: str
    ) -> Sample:
        build = [
            "uv",
            "build",
            "--wheel",
            "--out-dir",
            "dist",
            *options,
            str(self.unpack(folder)),
            "--python",
        ]
        return in_turn([measure([*build, python], folder, variables) for python in chosen])

    def at_once(self, folder: Path, count: int = 2, **variables: str) -> Sample:
        def part(at: int) -> Sample:
            return self.run(folder / str(at), self.pythons[at::count], (), **variables)

        start = time.perf_counter()
        with ThreadPoolExecutor(count) as pool:
            parts = list(pool.map(part, range(count)))
        return Sample(time.perf_counter() - start, max(it.peak for it in parts))


def contenders(bench: Bench, project: str) -> list[Contender]:
    peer = Peer(bench, bench.tools / "sdists" / f"{SDISTS[project]}.tar.gz", VERSIONS)

    def ours(folder: Path) -> Sample:
        source = peer.unpack(folder)
        arguments = [str(source), "--python", VERSIONS]
        sample = whlfactory(bench, [*arguments, "--timings", "timings.html"], folder)
        page = (folder / "timings.html").read_text()
        idle = [int(share) for share in re.findall(r"<td>(\d+)%\n", page)[1:]]
        sample.notes["% idle in later cells"] = sum(idle) / len(idle)
        sample.notes["lanes"] = page.count("<b>lane ")
        (source / "test_comment.py").write_text("# A comment\n")
        again = whlfactory(bench, [*arguments, "--resume", "--report", "report.json"], folder)
        cells = json.loads((folder / "report.json").read_text())["cells"]
        sample.notes["s after an edit"] = again.seconds
        sample.notes["compiles after it"] = sum(cell["compiled"] for cell in cells)
        return sample

    def with_ccache(folder: Path) -> Sample:
        launchers = {f"CMAKE_{language}_COMPILER_LAUNCHER": "ccache" for language in ("C", "CXX")}
        cache = {"CCACHE_DIR": str(folder / "ccache"), "CCACHE_BASEDIR": str(folder)}
        return peer.run(folder, peer.pythons, FIXED, **cache, **launchers)

    return [
        Contender("whlfactory", ours),
        Contender("uv build", lambda folder: peer.run(folder, peer.pythons)),
        Contender("fixed build-dir", lambda folder: peer.run(folder, peer.pythons, FIXED)),
        Contender("ccache", with_ccache),
        Contender("two at once", peer.at_once),
    ]
