"""A machine with 32 cores, imitated by compilers that sleep for each file's time."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import projects
from libraries import SAMPLE
from measure import Bench, Contender, Sample, whlfactory

JOBS = 32
#: The real projects that can be imitated, by case.
REPLAYED = {"awkward-cpp-32": "awkward-cpp", "iminuit-32": "iminuit"}

# Runs the real compiler after the sleep, which is quick for such files.
SLEEPING = """#!/bin/sh
case " $* " in
*" -c "*/module.c*) echo 40 >>"$TIMES"; sleep 40;;
*" -c "*/core/*) echo 12 >>"$TIMES"; sleep 12;;
esac
exec cc "$@"
"""


def write_program(path: Path, text: str) -> str:
    path.write_text(text)
    path.chmod(0o755)
    return str(path)


def with_times(sample: Sample, times: Path) -> Sample:
    seconds = [float(line) for line in times.read_text().split()]
    return Sample(sample.seconds, sample.peak, {"commands": len(seconds), "their seconds": sum(seconds)})


def synthetic(bench: Bench) -> list[Contender]:
    """48 core files of 12 s and one binding of 40 s."""

    def ours(name: str, *arguments: str) -> Contender:
        def run(folder: Path) -> Sample:
            project, times = shutil.copytree(SAMPLE, folder / "project"), folder / "times"
            for number in range(46):
                (project / f"core/more{number}.c").write_text(f"int more{number};\n")
            compiler = write_program(folder / "sleeping-cc", SLEEPING)
            command = [str(project), "-j", str(JOBS), *arguments]
            return with_times(whlfactory(bench, command, folder, CC=compiler, TIMES=str(times)), times)

        return Contender(name, run)

    return [
        ours("whlfactory, one Python", "--python", "3.12"),
        ours("whlfactory, four", "--python", projects.VERSIONS),
        ours("whlfactory, four in one lane", "--python", projects.VERSIONS, "--lanes", "1"),
    ]


def replayed(bench: Bench, project: str) -> list[Contender]:
    """A real project, whose commands take the time that they took in one real build."""
    peer = projects.Peer(
        bench, bench.tools / "sdists" / f"{projects.SDISTS[project]}.tar.gz", projects.VERSIONS
    )
    records = tempfile.TemporaryDirectory(prefix="whlfactory-bench-")

    def imitation(folder: Path) -> dict[str, str]:
        script = (Path(__file__).parent / "replay.sh").read_text()
        programs = {
            name: write_program(folder / real, script) for name, real in [("CC", "cc"), ("CXX", "c++")]
        }
        variables = {**programs, "RECORDS": records.name, "TIMES": str(folder / "times")}
        if not os.listdir(records.name):
            source = peer.unpack(folder / "recording")
            whlfactory(bench, [source, "--python", "3.12"], folder / "recording", **variables)
        os.mkfifo(folder / "cores")
        return {**variables, "CORES": str(folder / "cores"), "CMAKE_BUILD_PARALLEL_LEVEL": str(JOBS)}

    def on_cores(name: str, work: Callable[[Path, dict[str, str]], Sample]) -> Contender:
        def run(folder: Path) -> Sample:
            variables = imitation(folder)
            with open(variables["CORES"], "r+b", buffering=0) as cores:
                cores.write(b"\n" * JOBS)
                return with_times(work(folder, variables), folder / "times")

        return Contender(name, run)

    def ours(folder: Path, variables: dict[str, str]) -> Sample:
        return whlfactory(bench, [peer.unpack(folder), "--python", projects.VERSIONS], folder, **variables)

    return [
        on_cores("whlfactory", ours),
        on_cores("four uv build at once", lambda folder, variables: peer.at_once(folder, 4, **variables)),
    ]
