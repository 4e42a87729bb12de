"""Makes a conda channel with one library, tiny, whose function returns VALUE: FOLDER VALUE."""

import hashlib
import io
import json
import subprocess
import sys
import tarfile
from pathlib import Path

PLACEHOLDER = "/opt/placeholder"
PKG_CONFIG = f"Name: t\nDescription: t\nVersion: 1\nLibs: -L{PLACEHOLDER}/lib -ltiny\n"

channel = Path(sys.argv[1])
for subdir in ("linux-64", "noarch"):
    (channel / subdir).mkdir(parents=True, exist_ok=True)
subprocess.run(
    ["cc", "-shared", "-fPIC", "-xc", "-", "-Wl,-soname,libtiny.so", "-o", str(channel / "library")],
    input=f"int tiny(void) {{ return {sys.argv[2]}; }}".encode(),
    check=True,
)
files = {
    "lib/libtiny.so": (channel / "library").read_bytes(),
    "include/tiny.h": b"int tiny(void);\n",
    "lib/pkgconfig/tiny.pc": PKG_CONFIG.encode(),
    "bin/tiny-config": f"#!/bin/sh\necho {PLACEHOLDER}\n".encode(),
    "bin/tiny-tool": b"#!/bin/sh\n",
}
paths = [{"_path": path, "path_type": "hardlink"} for path in files]
for entry in paths:
    if PLACEHOLDER.encode() in files[entry["_path"]]:
        entry.update(prefix_placeholder=PLACEHOLDER, file_mode="text")
index = {"name": "tiny", "version": "1.2", "build": "0", "build_number": 0, "subdir": "linux-64"}
files["info/index.json"] = json.dumps(index).encode()
files["info/paths.json"] = json.dumps({"paths": paths, "paths_version": 1}).encode()
files["info/licenses/COPYING"] = b"The terms of tiny"

package = channel / "linux-64/tiny-1.2-0.tar.bz2"
with tarfile.open(package, "w:bz2") as archive:
    for path, contents in files.items():
        member = tarfile.TarInfo(path)
        member.size = len(contents)
        member.mode = 0o755
        archive.addfile(member, io.BytesIO(contents))
digest = hashlib.sha256(package.read_bytes()).hexdigest()
listed = {package.name: dict(index, sha256=digest, depends=["__glibc >=2.17"])}
for subdir, packages in [("linux-64", listed), ("noarch", {})]:
    repodata = {"info": {"subdir": subdir}, "packages": packages}
    (channel / subdir / "repodata.json").write_text(json.dumps(repodata))
print(digest)
