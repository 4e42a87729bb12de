"""Unpacks the libraries and emulators of pinned Debian packages: FOLDER PINS.

PINS is JSON, from a path in the archive to its SHA-256. WHLFACTORY_MIRRORS has a mirror on each line.
"""

import hashlib
import io
import json
import os
import posixpath
import re
import shutil
import sys
import tarfile
import urllib.parse
import urllib.request

WANTED = re.compile(r"lib(64)?/|bin/qemu-(x86_64|aarch64|i386|arm|ppc64le|s390x|riscv64)-static$")


def download(path: str, digest: str) -> bytes:
    failures = []
    for mirror in os.environ["WHLFACTORY_MIRRORS"].splitlines():
        address = mirror.rstrip("/") + "/" + urllib.parse.quote(path)
        try:
            with urllib.request.urlopen(address, timeout=60) as response:
                package: bytes = response.read()
        except (OSError, ValueError) as error:
            failures.append(f"{address}: {error}")
            continue
        if hashlib.sha256(package).hexdigest() == digest:
            return package
        failures.append(f"{address}: its SHA-256 is not {digest}")
    sys.exit("\n".join(failures))


def data_of(package: bytes) -> bytes:
    """A package is an `ar` archive, in which each member has a header of 60 bytes."""
    start = len(b"!<arch>\n")
    while True:
        header = package[start : start + 60]
        size = int(header[48:58])
        if header.startswith(b"data.tar"):
            return package[start + 60 : start + 60 + size]
        start += 60 + size + size % 2


def place_of(path: str) -> str:
    """Where a file goes in the folder: /usr/TRIPLE/lib, /usr/lib and /lib all become lib."""
    return re.sub(r"^/(usr/([\w-]+-linux-gnu\w*/)?)?", "", posixpath.normpath(posixpath.join("/", path)))


def unpack(package: bytes, folder: str) -> None:
    with tarfile.open(fileobj=io.BytesIO(data_of(package)), mode="r|*") as archive:
        for member in archive:
            place = place_of(member.name)
            if member.isdir() or not WANTED.match(place):
                continue
            path = os.path.join(folder, place)
            os.makedirs(os.path.dirname(path), exist_ok=True)
            if member.issym():
                # An absolute link would lead to this machine's own file.
                target = place_of(posixpath.join(posixpath.dirname(member.name), member.linkname))
                os.symlink(posixpath.relpath(target, posixpath.dirname(place)), path)
            elif member.isfile():
                content = archive.extractfile(member)
                assert content
                with open(path, "wb") as file:
                    shutil.copyfileobj(content, file)
                os.chmod(path, member.mode)


def main(folder: str, pins: str) -> None:
    for path, digest in json.loads(pins).items():
        unpack(download(path, digest), folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
