"""Runs commands and measures their time and memory."""

from __future__ import annotations

import os
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

Command = Sequence["str | Path"]


@dataclass
class Sample:
    seconds: float
    #: The most memory that one process held, in bytes.
    peak: int
    #: Other figures of the same run, by name.
    notes: dict[str, float] = field(default_factory=dict)


@dataclass
class Bench:
    whlfactory: Path
    tools: Path


@dataclass
class Contender:
    name: str
    #: Does the work once, from a clean start, in an empty folder.
    run: Callable[[Path], Sample]


def measure(
    command: Command,
    folder: Path,
    variables: Mapping[str, str] | None = None,
    watch: Callable[[int], None] | None = None,
) -> Sample:
    """`watch` is called with the process's id every 50 ms."""
    log = folder / "log.txt"
    with log.open("ab") as output:
        start = time.perf_counter()
        environment = {**os.environ, **(variables or {})}
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output)
        ended = threading.Event()

        def keep_watch() -> None:
            while watch and not ended.wait(0.05):
                watch(process.pid)

        threading.Thread(target=keep_watch).start()
        _, status, usage = os.wait4(process.pid, 0)
        ended.set()
        seconds = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"{command} failed:\n{log.read_text()[-3000:]}")
    return Sample(seconds, usage.ru_maxrss * 1024)


def in_turn(samples: Sequence[Sample]) -> Sample:
    return Sample(sum(sample.seconds for sample in samples), max(sample.peak for sample in samples))


def children(pid: str) -> list[str]:
    return " ".join(path.read_text() for path in Path(f"/proc/{pid}").glob("task/*/children")).split()


class Watcher:
    """Watches whlfactory itself: its own memory, and how long it runs with no CMake, Ninja or cargo."""

    def __init__(self) -> None:
        self.peak = 0
        self.alone = 0.0
        self.last = time.perf_counter()

    def __call__(self, pid: int) -> None:
        process = Path(f"/proc/{pid}")
        try:
            # A keeper stands between whlfactory and each program.
            programs = [program for keeper in children(str(pid)) for program in children(keeper)]
            names = {Path(f"/proc/{program}/comm").read_text().strip() for program in programs}
            lines = (process / "status").read_text().splitlines()
        except OSError:
            return
        self.peak = max([self.peak, *(int(line.split()[1]) * 1024 for line in lines if "VmHWM" in line)])
        now = time.perf_counter()
        self.alone += 0 if names & {"cmake", "ninja", "cargo"} else now - self.last
        self.last = now


def whlfactory(bench: Bench, arguments: Command, folder: Path, **variables: str) -> Sample:
    """The peers do not test their wheels, so neither does whlfactory here."""
    watcher = Watcher()
    command = [bench.whlfactory, *arguments, "--no-test"]
    sample = measure(command, folder, {"WHLFACTORY_CACHE_DIR": str(folder / "cache"), **variables}, watcher)
    sample.notes = {
        "own MB": watcher.peak / 1e6,
        "% without a build tool": 100 * watcher.alone / sample.seconds,
    }
    return sample
