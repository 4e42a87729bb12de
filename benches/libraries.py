"""Six wheels with a gigabyte of NVIDIA's libraries each: whlfactory, `wheel pack` and `auditwheel`."""

from __future__ import annotations

import json
import shutil
import subprocess
import zipfile
from collections.abc import Callable
from pathlib import Path

from measure import Bench, Contender, Sample, in_turn, measure, whlfactory

VERSIONS = "3.8,3.9,3.10,3.11,3.12,3.13"
SAMPLE = Path(__file__).parent.parent / "tests/sample"
LIBRARIES = ["cuda_runtime/lib/libcudart.so.12", "cublas/lib/libcublas.so.12", "curand/lib/libcurand.so.10"]


def write_project(bench: Bench, folder: Path, runtime: dict[str, list[str]], **more: object) -> Path:
    project = shutil.copytree(SAMPLE, folder / "project")
    links = " ".join(f'"{bench.tools / "nv/nvidia" / library}"' for library in LIBRARIES)
    with (project / "CMakeLists.txt").open("a") as lists:
        lists.write(f"target_link_libraries(_native PRIVATE -Wl,--no-as-needed {links})\n")
    recipe = {"runtime": {"search": [str(bench.tools / "nv")], **runtime}, **more}
    (project / "whlfactory.yaml").write_text(json.dumps(recipe))
    return project


def wheel_size(folder: Path) -> dict[str, float]:
    return {"wheel MB": next((folder / "dist").glob("*.whl")).stat().st_size / 1e6}


def contenders(bench: Bench) -> list[Contender]:
    bundled = {"bundle": ["cudart", "cublas", "curand"]}

    def ours(earlier_runs: int, *options: str) -> Callable[[Path], Sample]:
        def run(folder: Path) -> Sample:
            arguments = [str(write_project(bench, folder, bundled)), "--python", VERSIONS, *options]
            for _ in range(earlier_runs):
                whlfactory(bench, arguments, folder)
                subprocess.run(["sync"], check=True)
            if not options:
                shutil.rmtree(folder / "dist", ignore_errors=True)
            sample = whlfactory(bench, arguments, folder)
            sample.notes = {"own MB": sample.notes["own MB"], **wheel_size(folder)}
            return sample

        return run

    def with_library_wheel(folder: Path) -> Sample:
        project = write_project(bench, folder, bundled, wheel={"library-wheel": "sample-libs"})
        sample = whlfactory(bench, [project, "--python", VERSIONS], folder)
        release = sum(wheel.stat().st_size for wheel in (folder / "dist").glob("*.whl"))
        sample.notes = {"own MB": sample.notes["own MB"], "release MB": release / 1e6}
        return sample

    def inputs(folder: Path, runtime: dict[str, list[str]]) -> list[Path]:
        """The peers start from built wheels, so they pay for no compile."""
        project = write_project(bench, folder, runtime)
        whlfactory(bench, [project, "--python", VERSIONS, "--compression", "none", "-o", "inputs"], folder)
        return sorted((folder / "inputs").glob("*.whl"))

    def wheel_pack(folder: Path) -> Sample:
        (folder / "dist").mkdir()
        samples = []
        for wheel in inputs(folder, bundled):
            shutil.rmtree(folder / "unpacked", ignore_errors=True)
            with zipfile.ZipFile(wheel) as archive:
                archive.extractall(folder / "unpacked")
            wheel.unlink()
            samples.append(measure(["wheel", "pack", "unpacked", "-d", "dist"], folder))
        return Sample(in_turn(samples).seconds, in_turn(samples).peak, wheel_size(folder))

    def auditwheel(folder: Path) -> Sample:
        path = ":".join(str((bench.tools / "nv/nvidia" / library).parent) for library in LIBRARIES)
        bare = inputs(folder, {"external": ["cudart", "cublas", "curand"]})
        repair = ["auditwheel", "repair", "-w", "dist"]
        total = in_turn([measure([*repair, wheel], folder, {"LD_LIBRARY_PATH": path}) for wheel in bare])
        return Sample(total.seconds, total.peak, wheel_size(folder))

    return [
        Contender("whlfactory", ours(0)),
        Contender("whlfactory, warm cache", ours(1)),
        Contender("whlfactory --resume", ours(1, "--resume")),
        Contender("whlfactory, library wheel", with_library_wheel),
        Contender("wheel pack", wheel_pack),
        Contender("auditwheel repair", auditwheel),
    ]
