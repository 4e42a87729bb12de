"""Prints pins.toml anew, from what a mirror of Debian has today: pin_debian.py MIRROR"""

import functools
import lzma
import sys
import urllib.request
from typing import Dict, List, Tuple

# Its last point release is out, so its files stay where they are.
SUITE = "bookworm"
MACHINES = ["amd64", "arm64"]
TARGETS = ["amd64", "arm64", "i386", "armhf", "ppc64el", "s390x", "riscv64"]
# Unlike the processor's own packages of these, those for cross compilers are never updated.
CROSS_LIBRARIES = ["libc6", "libgcc-s1", "libstdc++6", "libatomic1"]


@functools.lru_cache(maxsize=None)
def index(architecture: str) -> Dict[str, Dict[str, str]]:
    suite = "trixie" if architecture == "riscv64" else SUITE
    with urllib.request.urlopen(
        f"{sys.argv[1]}/dists/{suite}/main/binary-{architecture}/Packages.xz"
    ) as file:
        text = lzma.decompress(file.read()).decode()
    packages = {}
    for paragraph in text.strip().split("\n\n"):
        fields = {name: value for name, _, value in (it.partition(": ") for it in paragraph.split("\n"))}
        packages[fields["Package"]] = fields
    return packages


def show(title: str, packages: List[Tuple[str, str]]) -> None:
    print(f'\n["{title}"]')
    for architecture, name in packages:
        fields = index(architecture)[name]
        print(f'"{fields["Filename"]}" = "{fields["SHA256"]}"')


def main() -> None:
    print("# Debian's emulators and C libraries, with their SHA-256. pin_debian.py writes this file.")
    for machine in MACHINES:
        show(f"qemu on {machine}", [(machine, "qemu-user-static")])
    for target in TARGETS:
        cross = [("amd64", f"{name}-{target}-cross") for name in CROSS_LIBRARIES]
        show(f"glibc for {target}", [*cross, (target, "zlib1g")])
        show(f"musl for {target}", [(target, "musl")])


if __name__ == "__main__":
    main()
