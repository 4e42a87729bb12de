"""brotli for aarch64: whlfactory beside its own run for x86-64, and beside a compiler under qemu."""

from __future__ import annotations

import shlex
from pathlib import Path

import projects
from measure import Bench, Contender, Sample, whlfactory


def emulated_compiler(bench: Bench, folder: Path) -> Path:
    """A script that runs aarch64's own GCC, and each program that it starts, under qemu."""
    prefix = bench.tools / "emulated-gcc"
    qemu = ["qemu-aarch64", "-L", str(prefix / "aarch64-conda-linux-gnu/sysroot")]
    linker = [*qemu, str(prefix / "bin/aarch64-conda-linux-gnu-ld")]
    gcc = [*qemu, str(prefix / "bin/aarch64-conda-linux-gnu-gcc"), "-wrapper", ",".join(qemu), f"-B{folder}"]
    for name, command in [("ld", linker), ("real-ld", linker), ("emulated-gcc", gcc)]:
        (folder / name).write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
        (folder / name).chmod(0o755)
    return folder / "emulated-gcc"


def contenders(bench: Bench) -> list[Contender]:
    peer = projects.Peer(bench, bench.tools / "own-sdists/brotli.tar.gz", projects.VERSIONS)

    def ours(folder: Path, platform: str) -> Sample:
        arguments = [str(peer.unpack(folder)), "--python", projects.VERSIONS, "--platform", platform]
        # This cache has the compilers and the target's Pythons after the first run.
        sample = whlfactory(bench, arguments, folder, WHLFACTORY_CACHE_DIR=str(bench.tools / "manylinux"))
        return Sample(sample.seconds, sample.peak)

    # Only its compiler is emulated, and not its Python. Each further Python would take as long again.
    def emulated(folder: Path) -> Sample:
        compiler = str(emulated_compiler(bench, folder))
        return peer.run(folder, peer.pythons[-1:], CC=compiler, LDSHARED=f"{compiler} -shared")

    return [
        Contender("aarch64", lambda folder: ours(folder, "manylinux_aarch64")),
        Contender("x86-64", lambda folder: ours(folder, "manylinux_x86_64")),
        Contender("emulated GCC, one Python", emulated),
    ]
