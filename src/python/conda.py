"""Installs pinned conda packages with rattler: CHANNEL PINS PREFIX SCRATCH.

PINS is JSON, from path to SHA-256.
"""

import asyncio
import json
import os
import shutil
import sys
from pathlib import Path

import rattler


def record(channel: str, path: str, digest: str) -> rattler.RepoDataRecord:
    subdir, file = path.split("/")
    name, version, build = file.replace(".tar.bz2", "").replace(".conda", "").rsplit("-", 2)
    package = rattler.PackageRecord(
        name, version, rattler.BuildString(build), 0, subdir, sha256=bytes.fromhex(digest)
    )
    return rattler.RepoDataRecord(package, file, channel + path, channel)


async def install(channel: str, pins: str, prefix: str, scratch: str) -> None:
    address = str(rattler.Channel(channel).base_url)
    records = [record(address, path, digest) for path, digest in json.loads(pins).items()]
    await rattler.install(
        records, prefix, cache_dir=Path(scratch), show_progress=False, execute_link_scripts=False
    )
    keep_licenses(Path(prefix))


def keep_licenses(prefix: Path) -> None:
    """conda leaves them with the downloads, which are not kept."""
    for file in prefix.glob("conda-meta/*.json"):
        package = json.loads(file.read_bytes())
        licenses = Path(package["extracted_package_dir"], "info", "licenses")
        if licenses.is_dir():
            shutil.copytree(licenses, prefix / "share" / "licenses" / package["name"], dirs_exist_ok=True)


if __name__ == "__main__":
    try:
        asyncio.run(install(*sys.argv[1:]))
    except Exception as error:
        sys.exit(str(error))
    # rattler's threads outlive the call, and can crash a Python that is shutting down.
    os._exit(0)
