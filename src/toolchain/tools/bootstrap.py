"""Unpacks the newest uv into FOLDER/bin, with the standard library: an old pip cannot read its tags."""

import base64
import hashlib
import importlib
import io
import json
import netrc
import os
import platform
import re
import ssl
import sys
import sysconfig
import zipfile
from html.parser import HTMLParser
from pathlib import Path
from typing import Iterator, List, Optional, Tuple
from urllib import request
from urllib.parse import unquote, urljoin, urlsplit

SETTINGS = json.loads(os.environ["WHLFACTORY_BOOTSTRAP_INDEX"])


class Links(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.found: List[str] = []

    def handle_starttag(self, tag: str, attrs: List[Tuple[str, Optional[str]]]) -> None:
        named = dict(attrs)
        if tag == "a" and "data-yanked" not in named:
            self.found.append(named.get("href") or "")


def public(url: str) -> str:
    """The address without its credentials, fit to be shown."""
    return re.sub(r"//[^/]*@", "//", url, count=1)


def credentials(url: str, source: str) -> Optional[str]:
    """An index's credentials serve for its own host alone."""
    target = urlsplit(public(url))
    for address in (url, source):
        parts = urlsplit(address)
        if parts.username and urlsplit(public(address))[:2] == target[:2]:
            return unquote(parts.username) + ":" + unquote(parts.password or "")
    try:
        entry = netrc.netrc(os.environ.get("NETRC")).authenticators(target.hostname or "")
    except (OSError, netrc.NetrcParseError):
        return None
    return f"{entry[0]}:{entry[2]}" if entry else None


def download(url: str, source: str) -> Tuple[bytes, str]:
    """The bytes, and the address that they came from in the end."""
    target = urlsplit(public(url))
    context = ssl.create_default_context(cafile=SETTINGS["cert"])
    if SETTINGS["client_cert"]:
        context.load_cert_chain(SETTINGS["client_cert"])
    if {target.hostname, target.netloc} & set(SETTINGS["trusted_hosts"]):
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    proxies = dict.fromkeys(["http", "https"], SETTINGS["proxy"]) if SETTINGS["proxy"] else None
    opener = request.build_opener(request.HTTPSHandler(context=context), request.ProxyHandler(proxies))
    asked = request.Request(public(url), headers={"Accept": "text/html, */*;q=0.1"})
    secret = credentials(url, source)
    if secret:
        asked.add_unredirected_header("Authorization", "Basic " + base64.b64encode(secret.encode()).decode())
    with opener.open(asked, timeout=180) as response:
        return response.read(), response.geturl()


def as_url(place: str) -> str:
    return place if "://" in place else Path(place).resolve().as_uri()


def default_index() -> str:
    """pip's own, from an installed pip or the one that ensurepip would install."""
    bundled = Path(sysconfig.get_paths()["stdlib"], "ensurepip", "_bundled")
    folders = [bundled, Path("/usr/share/python-wheels")]
    sys.path.extend(str(wheel) for folder in folders for wheel in folder.glob("pip-*.whl"))
    try:
        return str(importlib.import_module("pip._internal.models.index").PyPI.simple_url)
    except ImportError:
        sys.exit(f"{sys.executable} has no pip to name an index: install pip or uv, or set PIP_INDEX_URL")


def sources() -> List[str]:
    indexes = [] if SETTINGS["no_index"] else [*SETTINGS["extra_urls"], SETTINGS["url"] or default_index()]
    # uv lets an index be written as NAME=URL.
    pages = [as_url(re.sub(r"^[\w.-]+=", "", index)).rstrip("/") + "/uv/" for index in indexes]
    return [as_url(place) for place in SETTINGS["find_links"]] + pages


def links(source: str) -> List[str]:
    if source.startswith("file:"):
        folder = Path(request.url2pathname(urlsplit(source).path))
        if (folder / "index.html").is_file():
            source = (folder / "index.html").as_uri()
        elif folder.is_dir():
            return [file.as_uri() for file in folder.iterdir()]
    page, base = download(source, source)
    parser = Links()
    parser.feed(page.decode())
    return [urljoin(base, link) for link in parser.found]


def runs_here(tag: str) -> bool:
    if sys.platform == "win32":
        return tag == sysconfig.get_platform().replace("-", "_")
    if sys.platform == "darwin":
        return tag.startswith("macosx_") and tag.endswith(platform.machine())
    match = re.fullmatch(r"(many|musl)linux_(\d+)_(\d+)_" + platform.machine(), tag)
    if not match:
        return False
    # uv's musl builds are static.
    if match.group(1) == "musl":
        return True
    try:
        glibc = re.findall(r"\d+", os.confstr("CS_GNU_LIBC_VERSION") or "")
    except (OSError, ValueError):
        return False
    return [int(part) for part in match.group(2, 3)] <= [int(part) for part in glibc]


def file_name(url: str) -> str:
    return unquote(urlsplit(url).path).rpartition("/")[2]


def wheels() -> Iterator[Tuple[List[int], str, str]]:
    """The version, address and source of each final release that runs here."""
    for source in sources():
        try:
            found = links(source)
        except (OSError, ValueError) as error:
            print(f"{public(source)}: {error}", file=sys.stderr)
            continue
        for url in found:
            match = re.fullmatch(r"uv-(\d+(?:\.\d+)*)-py3-none-(.+)\.whl", file_name(url))
            if match and any(map(runs_here, match.group(2).split("."))):
                yield [int(part) for part in match.group(1).split(".")], url, source


def main(folder: Path) -> None:
    offered = list(wheels())
    if not offered:
        sys.exit(f"no index offers a wheel of uv for {platform.machine()}")
    _, url, source = max(offered, key=lambda wheel: (wheel[0], "manylinux" in wheel[1]))
    data, _ = download(url, source)
    algorithm, _, expected = urlsplit(url).fragment.partition("=")
    if expected and hashlib.new(algorithm, data).hexdigest() != expected:
        sys.exit(f"{file_name(url)} does not have the {algorithm} hash that the index gives for it")
    wheel = zipfile.ZipFile(io.BytesIO(data))
    program = folder / "bin" / ("uv.exe" if sys.platform == "win32" else "uv")
    program.parent.mkdir(parents=True)
    program.write_bytes(wheel.read(file_name(url).partition("-py3-")[0] + ".data/scripts/" + program.name))
    program.chmod(0o755)
    print(f"unpacked {file_name(url)}")


try:
    main(Path(sys.argv[1]))
except (OSError, KeyError, ValueError, zipfile.BadZipFile) as failure:
    sys.exit(str(failure))
