"""Projects that their own backend builds: whlfactory beside `uv build`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import projects
from measure import Bench, Contender, Sample, in_turn, whlfactory


class Case(NamedTuple):
    """One sdist, and the peers that whlfactory is held against besides `uv build` in turn."""

    sdist: str
    versions: str = projects.VERSIONS
    peers: Sequence[str] = ()
    flags: Sequence[str] = ()


CASES = {
    "brotli": Case("own-sdists/brotli", peers=["ccache", "two at once"]),
    "brotli-one": Case("own-sdists/brotli", "3.12"),
    "pywavelets": Case("own-sdists/pywavelets", "3.11,3.12,3.13"),
    "markupsafe": Case("bench-sdists/markupsafe", peers=["two at once"]),
    "ciso8601": Case("bench-sdists/ciso8601", peers=["two at once"]),
    "msgpack": Case("bench-sdists/msgpack", peers=["two at once"]),
    "marisa-trie-abi3": Case("own-sdists/marisa-trie", "3.11,3.12,3.13,3.14", flags=["--abi3", "3.11"]),
    "bcrypt": Case("bench-sdists/bcrypt", peers=["each from the sdist"]),
    "bcrypt-abi3": Case("bench-sdists/bcrypt", flags=["--abi3", "3.10"]),
    "pynacl": Case("bench-sdists/pynacl"),
}


def contenders(bench: Bench, case: str) -> list[Contender]:
    name, versions, peers, flags = CASES[case]
    sdist = bench.tools / f"{name}.tar.gz"
    peer = projects.Peer(bench, sdist, versions)

    def with_ccache(folder: Path) -> Sample:
        cache = {"CCACHE_DIR": str(folder / "ccache"), "CCACHE_BASEDIR": str(folder)}
        return peer.run(folder, peer.pythons, (), CC="ccache gcc", **cache)

    # In one folder, cargo keeps the crates that it has built for the last Python.
    def each_from_sdist(folder: Path) -> Sample:
        return in_turn([peer.run(folder / str(at), [python]) for at, python in enumerate(peer.pythons)])

    # Meson takes any ccache that it finds, unless CC is set.
    def ours(folder: Path) -> Sample:
        sample = whlfactory(bench, [peer.unpack(folder), "--python", versions, *flags], folder, CC="gcc")
        return Sample(sample.seconds, sample.peak)

    plain = Contender("uv build", lambda folder: peer.run(folder, peer.pythons, CC="gcc"))
    others = [
        Contender("ccache", with_ccache),
        Contender("two at once", peer.at_once),
        Contender("each from the sdist", each_from_sdist),
    ]
    return [Contender("whlfactory", ours), plain, *(it for it in others if it.name in peers)]
