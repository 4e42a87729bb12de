"""Reads a simple index: `list PROJECT...` prints each file's name and address, `fetch FILE` saves one."""

import base64
import json
import os
import shutil
import sys
from html.parser import HTMLParser
from typing import Any, List, Optional, Tuple
from urllib import error, request
from urllib.parse import unquote, urljoin, urlsplit

GIVEN = urlsplit(os.environ["WHLFACTORY_INDEX_URL"].rstrip("/") + "/")
INDEX = GIVEN._replace(netloc=GIVEN.netloc.rpartition("@")[2])
PATIENCE = 60


class Links(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.targets: List[str] = []

    def handle_starttag(self, tag: str, attrs: List[Tuple[str, Optional[str]]]) -> None:
        named = dict(attrs)
        if tag == "a" and "data-yanked" not in named:
            self.targets.append(named.get("href") or "")


def open_address(url: str) -> Any:
    """The index's login goes to its own server alone."""
    target = urlsplit(url)
    if target.scheme not in ("http", "https"):
        sys.exit("the index links to an address that is not for the web")
    asked = request.Request(url, headers={"Accept": "text/html, */*;q=0.1"})
    if GIVEN.username and target[:2] == INDEX[:2]:
        login = unquote(GIVEN.username) + ":" + unquote(GIVEN.password or "")
        asked.add_unredirected_header("Authorization", "Basic " + base64.b64encode(login.encode()).decode())
    return request.urlopen(asked, timeout=PATIENCE)


def files_of(project: str) -> List[Tuple[str, str]]:
    links = Links()
    try:
        with open_address(urljoin(INDEX.geturl(), project + "/")) as page:
            links.feed(page.read().decode("utf-8", "replace"))
            addresses = [urljoin(page.geturl(), target) for target in links.targets]
    except error.HTTPError as failure:
        if failure.code == 404:
            return []
        raise
    return [(unquote(urlsplit(address).path.rpartition("/")[2]), address) for address in addresses]


def main(task: str, words: List[str]) -> None:
    if task == "list":
        json.dump([file for project in words for file in files_of(project)], sys.stdout)
    else:
        with open_address(os.environ["WHLFACTORY_FILE_URL"]) as response, open(words[0], "wb") as file:
            shutil.copyfileobj(response, file)


if __name__ == "__main__":
    try:
        main(sys.argv[1], sys.argv[2:])
    except OSError as failure:
        sys.exit(str(failure))
