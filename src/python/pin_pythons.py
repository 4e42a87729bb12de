"""Prints pins.toml anew, from what conda-forge has today. Run it with a Python that has py-rattler."""

import asyncio
from typing import Dict, List, Tuple

import rattler

PYTHONS = {
    "linux-aarch64": ["3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t"],
    "linux-64": ["3.14", "3.14t", "3.15"],
}
# A linker for the target cannot run on this machine, python_abi has no files, and uv stands in for pip.
NEEDLESS = ("ld_impl_", "python_abi", "pip")
# They must start under the oldest sysroot.
SYSTEM = [("__glibc", "2.17"), ("__linux", "5.14"), ("__unix", "0")]


async def newest(subdir: str, python: str) -> rattler.RepoDataRecord:
    spec = "python=" + python.rstrip("t")
    [found] = await rattler.Gateway().query(["conda-forge"], [subdir], [spec], recursive=False)
    endings = ("_cpython", "_cp" + python.replace(".", ""))
    fitting = [it for it in found if str(it.build).endswith(endings) and "debug" not in it.file_name]
    return max(fitting, key=lambda it: (it.version, it.build_number))


async def solve(subdir: str, python: str) -> List[Tuple[str, str]]:
    """Each package's path in the channel, and its SHA-256."""
    own = await newest(subdir, python)
    specs = [rattler.MatchSpec(spec) for spec in own.depends if not spec.startswith(NEEDLESS)]
    system = [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
        )
        for name, version in SYSTEM
    ]
    records = await rattler.solve(
        ["conda-forge"], specs, platforms=[subdir, "noarch"], virtual_packages=system
    )
    return [(f"{it.subdir}/{it.file_name}", (it.sha256 or b"").hex()) for it in [own, *records]]


async def main() -> None:
    print("# Packages with their SHA-256, under the Pythons that need them. pin_pythons.py writes this file.")
    for subdir, pythons in PYTHONS.items():
        users: Dict[Tuple[str, str], List[str]] = {}
        for python in pythons:
            for package in await solve(subdir, python):
                users.setdefault(package, []).append(python)
        tables: Dict[str, List[Tuple[str, str]]] = {}
        for package, needing in sorted(users.items()):
            tables.setdefault(" ".join(needing), []).append(package)
        for title, packages in tables.items():
            print(f'\n[{subdir}."{title}"]')
            for path, digest in packages:
                print(f'"{path}" = "{digest}"')


if __name__ == "__main__":
    asyncio.run(main())
