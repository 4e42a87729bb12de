"""whlfactory alone, at a usual size and at ten times that."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from libraries import SAMPLE
from measure import Bench, Contender, Sample, measure, whlfactory

Filler = Callable[[Path, int], None]


def add_files(project: Path, count: int) -> None:
    for number in range(count):
        path = project / f"src/sample/data{number // 100}/file{number}.py"
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"value = {number}\n" * 100)


def add_gigabytes(project: Path, count: int) -> None:
    """One file, a third of it random, as real libraries deflate to about two thirds."""
    with (project / "src/sample/large.bin").open("wb") as large:
        for _ in range(count * 1000):
            large.write(os.urandom(333_000) + bytes(667_000))


def add_compiles(project: Path, count: int) -> None:
    """A stand-in compiler lists 200 headers and copies one object. CMake, Ninja and the launcher are real."""
    headers = [project / f"many/header{number}.h" for number in range(200)]
    (project / "many").mkdir()
    for path in [*headers, *(project / f"many/source{number}.c" for number in range(count))]:
        path.write_text("")
    measure(["cc", "-c", "many/source0.c", "-o", "empty.o"], project)
    markers = "".join(f'# 1 "{header}" 1\n# 1 "/dev/null" 2\n' for header in headers)
    (project / "stand-in").write_text(
        '#!/bin/sh\ncase "$* " in */many/source*.c\\ *) ;; *) exec cc "$@";; esac\n'
        'while [ "$1" ]; do case $1 in -MF) list=$2;; -o) object=$2;; *.c) source=$1;; esac; shift; done\n'
        f"""[ "$object" ] || {{ printf '# 1 "%s"\\n%s' "$source" '{markers}'; exit; }}\n"""
        f'echo "$object: {" ".join(map(str, headers))}" >"$list"\n'
        f'exec cp {project}/empty.o "$object"\n'
    )
    (project / "stand-in").chmod(0o755)
    (project / "whlfactory.yaml").write_text("build: {env: {CC: '${source}/stand-in'}}")
    with (project / "CMakeLists.txt").open("a") as lists:
        lists.write("file(GLOB many many/*.c)\nadd_library(many OBJECT ${many})\n")


def add_cells(project: Path, count: int) -> None:
    flavours = {
        f"f{at}": {"build": {"define": {"CMAKE_C_FLAGS": f"-DEXTRA={at}"}}} for at in range(count // 2)
    }
    (project / "whlfactory.yaml").write_text(json.dumps({"flavours": flavours}))


def add_checks(project: Path, count: int) -> None:
    with (project / "CMakeLists.txt").open("a") as lists:
        lists.write(f"include(CheckCSourceCompiles)\nforeach(number RANGE 1 {count})\n")
        lists.write(
            'check_c_source_compiles("int main(void) { return ${number}; }" HAVE_${number})\nendforeach()\n'
        )


def contenders(bench: Bench) -> list[Contender]:
    def sized(name: str, fill: Filler, count: int, step: str) -> Contender:
        def run(folder: Path) -> Sample:
            project = shutil.copytree(SAMPLE, folder / "project")
            fill(project, count)
            sample = whlfactory(bench, [project, "--python", "3.11,3.12", "--report", "report.json"], folder)
            cells = json.loads((folder / "report.json").read_text())["cells"]
            steps = {f"{step} s, cell {at + 1}": cell["steps"][step] for at, cell in enumerate(cells[:2])}
            sample.notes = {"own MB": sample.notes["own MB"], **steps}
            return sample

        return Contender(f"{count:,} {name}", run)

    cases: list[tuple[str, Filler, int, str]] = [
        ("files", add_files, 5_000, "stage"),
        ("compiles", add_compiles, 2_000, "guard"),
        ("cells", add_cells, 6, "build"),
        ("GB", add_gigabytes, 1, "pack"),
        ("checks", add_checks, 10, "configure"),
    ]
    return [
        sized(name, fill, count * factor, step) for name, fill, count, step in cases for factor in (1, 10)
    ]
