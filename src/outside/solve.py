"""Solves for conda packages with rattler: CHANNEL ARGUMENTS.

ARGUMENTS is a JSON object, and so is the answer.
Its pins are each package's SHA-256, by its path in the channel.
"""

import asyncio
import json
import os
import sys
from pathlib import Path
from typing import Any, Dict, List

import rattler
from rattler.exceptions import SolverError


async def solve(
    channel: str, specs: List[str], subdir: str, glibc: str, wishes: List[str], index_cache: str
) -> Dict[str, Any]:
    """The `wishes` are constraints that are dropped if nothing meets them."""
    system = [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
        )
        for name, version in [("__glibc", glibc), ("__linux", "5.14"), ("__unix", "0")]
    ]
    gateway = rattler.Gateway(cache_dir=Path(index_cache))
    lack = ""
    for constraints in (wishes, []):
        try:
            records = await rattler.solve(
                [channel],
                specs,
                gateway=gateway,
                platforms=[subdir, "noarch"],
                virtual_packages=system,
                constraints=constraints,
            )
        except SolverError as error:
            lack = str(error).strip()
        else:
            return {"pins": {f"{it.subdir}/{it.file_name}": digest_of(it) for it in records}}
    return {"lack": lack}


def digest_of(package: rattler.RepoDataRecord) -> str:
    if not package.sha256:
        raise ValueError(f"the channel gives no SHA-256 for {package.file_name}")
    return str(package.sha256.hex())


if __name__ == "__main__":
    try:
        answer = asyncio.run(solve(sys.argv[1], **json.loads(sys.argv[2])))
    except Exception as error:
        sys.exit(str(error))
    print(json.dumps(answer), flush=True)
    # rattler's threads outlive the call, and can crash a Python that is shutting down.
    os._exit(0)
