"""Projects that their own backend builds: whlfactory beside `uv build`."""

from __future__ import annotations

from pathlib import Path

import projects
from measure import Bench, Contender, Sample, whlfactory

#: Each case's sdist and interpreters.
CASES = {
    "brotli": ("brotli", projects.VERSIONS),
    "brotli-one": ("brotli", "3.12"),
    "pywavelets": ("pywavelets", "3.11,3.12,3.13"),
}


def contenders(bench: Bench, case: str) -> list[Contender]:
    name, versions = CASES[case]
    sdist = bench.tools / "own-sdists" / f"{name}.tar.gz"
    peer = projects.Peer(bench, sdist, versions)

    def with_ccache(folder: Path) -> Sample:
        cache = {"CCACHE_DIR": str(folder / "ccache"), "CCACHE_BASEDIR": str(folder)}
        return peer.run(folder, peer.pythons, (), CC="ccache gcc", **cache)

    # Meson takes any ccache that it finds, unless CC is set.
    def ours(folder: Path) -> Sample:
        sample = whlfactory(bench, [peer.unpack(folder), "--python", versions], folder, CC="gcc")
        return Sample(sample.seconds, sample.peak)

    plain = Contender("uv build", lambda folder: peer.run(folder, peer.pythons, CC="gcc"))
    others = [Contender("ccache", with_ccache), Contender("two at once", peer.at_once)]
    return [Contender("whlfactory", ours), plain, *(others if case == "brotli" else [])]
