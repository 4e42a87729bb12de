"""Prints pins.toml anew, from what conda-forge has today. Run it with a Python that has py-rattler."""

import asyncio
from typing import Dict, List

import rattler

# The machine, the target and GCC. nvcc before 12.8 refuses GCC 14.
COMPILERS = [
    ("linux-64", "linux-64", "14.3"),
    ("linux-64", "linux-64", "11.4"),
    ("linux-64", "linux-aarch64", "15.2"),
    ("linux-aarch64", "linux-aarch64", "15.2"),
]
TARGETS = ["linux-64", "linux-aarch64"]
GLIBCS = ["2.17", "2.28", "2.34"]
SYSROOT = ("sysroot_", "kernel-headers_")


async def solve(host: str, specs: List[str], glibc: str) -> Dict[str, str]:
    """The SHA-256 of each package, by its path in the channel."""
    system = [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
        )
        for name, version in [("__glibc", glibc), ("__linux", "5.14"), ("__unix", "0")]
    ]
    records = await rattler.solve(["conda-forge"], specs, platforms=[host, "noarch"], virtual_packages=system)
    needed = [it for it in records if it.name.normalized != "tzdata"]
    return {f"{it.subdir}/{it.file_name}": (it.sha256 or b"").hex() for it in needed}


def show(title: str, packages: Dict[str, str], of_sysroot: bool) -> None:
    print(f'\n["{title}"]')
    for path, digest in sorted(packages.items()):
        if path.split("/")[1].startswith(SYSROOT) == of_sysroot:
            print(f'"{path}" = "{digest}"')


async def main() -> None:
    print("# The packages of each compiler and sysroot, with their SHA-256. pin.py writes this file.")
    for host, target, gcc in COMPILERS:
        specs = [f"{name}_impl_{target}={gcc}" for name in ("gcc", "gxx", "gfortran")]
        # The libraries that get bundled must work with the oldest glibc.
        packages = await solve(host, [*specs, f"sysroot_{target}={GLIBCS[0]}"], GLIBCS[0])
        show(f"gcc {gcc.split('.')[0]} for {target} on {host}", packages, of_sysroot=False)
    for target in TARGETS:
        for glibc in GLIBCS:
            packages = await solve(TARGETS[0], [f"sysroot_{target}={glibc}"], glibc)
            show(f"glibc {glibc} for {target}", packages, of_sysroot=True)


if __name__ == "__main__":
    asyncio.run(main())
