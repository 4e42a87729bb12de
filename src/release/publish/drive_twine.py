"""Does one TASK with twine's own settings and code: `destination`, `compare WHEEL...` or `upload WHEEL...`.

Each answer is a line of JSON. Nothing else is printed, since twine's messages can quote a password.
"""

import argparse
import contextlib
import hashlib
import html
import io
import json
import logging
import os
import re
import sys
from html.parser import HTMLParser
from typing import Dict, Iterable, List, Optional, Set, Tuple
from urllib.parse import unquote, urljoin, urlsplit

import requests
from twine import exceptions, repository, utils
from twine.commands.upload import upload
from twine.package import PackageFile
from twine.settings import Settings

CREDENTIALS = (
    "set TWINE_USERNAME and TWINE_PASSWORD (for PyPI, the token alone), or use ~/.pypirc or the keyring; "
    "nothing can be typed at a prompt. Trusted publishing on GitHub needs the permission `id-token: write`"
)
AGAIN = "run the same command again: it sends only what the index lacks"
LISTING = "check that the server runs, or give the address of its simple index with --index-url"
DESTINATION = "check --repository-url, or --repository and ~/.pypirc"
PATIENCE = 60
ANSWERS = sys.stdout

secrets: Set[str] = set()


class BadInput(Exception):
    pass


class Links(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.targets: List[str] = []

    def handle_starttag(self, tag: str, attrs: List[Tuple[str, Optional[str]]]) -> None:
        self.targets += [value for name, value in attrs if (tag, name) == ("a", "href") and value]


def say(kind: str, value: object) -> None:
    print(json.dumps({kind: value}), file=ANSWERS, flush=True)


def scrub(text: str) -> str:
    text = re.sub(r"(?<=//)[^/\s]*@", "", text)
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = re.sub(rf"(?<![A-Za-z0-9]){re.escape(secret)}(?![A-Za-z0-9])", "***", text)
    return text


def note_secrets(url: str) -> None:
    """Refuses an address in which a part of the password would be taken for the host."""
    login = url.split("://", 1)[-1].rpartition("@")[0]
    password = login.split(":", 1)[-1]
    secrets.update([password, unquote(password), url.partition("?")[2]])
    if url and (not re.match("https?://", url, re.IGNORECASE) or re.search(r":.*[/?#]", login)):
        raise BadInput(
            "an address must start with http:// or https://, and its password cannot hold /, ? or #"
        )


def read_settings() -> Settings:
    parser = argparse.ArgumentParser()
    Settings.register_argparse_arguments(parser)
    arguments = parser.parse_args(["--non-interactive", "--disable-progress-bar"])
    secrets.add(arguments.password or "")
    note_secrets(arguments.repository_url or "")
    note_secrets(os.environ.get("WHLFACTORY_INDEX_URL", ""))
    settings = Settings.from_argparse(arguments)
    secrets.add(settings.repository_config.get("password") or "")
    note_secrets(address(settings))
    settings.check_repository_url()
    return settings


def address(settings: Settings) -> str:
    return settings.repository_config["repository"] or ""


def pypi_site(url: str) -> Optional[str]:
    """The site that lists what is uploaded to `url`, if that is PyPI or TestPyPI."""
    sites = {
        urlsplit(utils.DEFAULT_REPOSITORY).hostname: repository.WAREHOUSE_WEB,
        urlsplit(utils.TEST_REPOSITORY).hostname: repository.TEST_WAREHOUSE,
    }
    return sites.get(urlsplit(url).hostname)


def destination(settings: Settings) -> Dict[str, object]:
    url = address(settings)
    is_pypi = pypi_site(url) is not None
    has_password = settings.auth.input.password or settings.repository_config.get("password")
    return {"url": scrub(url), "pypi": is_pypi, "trusted": is_pypi and not has_password}


def listing_address(url: str) -> str:
    return (pypi_site(url) or re.sub(r"(/(legacy|upload|simple))?/*$", "/", url, count=1)) + "simple/"


def open_session(settings: Settings, index: str) -> requests.Session:
    session = utils.make_requests_session()
    session.verify = settings.cacert or True
    session.cert = settings.client_cert
    # PyPI's listing is public, and asking twine for its password would mint a token.
    if not pypi_site(address(settings)) and "@" not in urlsplit(index).netloc:
        with contextlib.suppress(exceptions.NonInteractive):
            session.auth = (settings.username or "", password_of(settings))
    return session


def password_of(settings: Settings) -> str:
    password = settings.password or ""
    secrets.add(password)
    return password


def is_elsewhere(url: str, other: str) -> bool:
    return bool(requests.Session().should_strip_auth(url, other))


def listed_files(session: requests.Session, page: str) -> Dict[str, str]:
    """The address of each file on a project's page, by its name."""
    headers = {"Accept": "text/html", "Cache-Control": "max-age=0"}
    for _ in range(session.max_redirects):
        response = session.get(page, headers=headers, allow_redirects=False, timeout=PATIENCE)
        following = urljoin(page, response.headers.get("Location", ""))
        # pypiserver sends those who ask for a project that it lacks to another index.
        if response.status_code == 404 or is_elsewhere(page, following):
            return {}
        if not response.is_redirect:
            break
        page = following
    response.raise_for_status()
    links = Links()
    links.feed(response.text)
    return {unquote(urlsplit(link).path.rpartition("/")[2]): urljoin(page, link) for link in links.targets}


def digest(algorithm: str, chunks: Iterable[bytes]) -> str:
    hasher = hashlib.new(algorithm)
    for chunk in chunks:
        hasher.update(chunk)
    return hasher.hexdigest()


def is_same(session: requests.Session, index: str, url: str, wheel: str) -> bool:
    algorithm, _, listed = urlsplit(url).fragment.partition("=")
    if algorithm not in hashlib.algorithms_guaranteed:
        getter = utils.make_requests_session() if is_elsewhere(index, url) else session
        response = getter.get(url, stream=True, timeout=PATIENCE, verify=session.verify)
        response.raise_for_status()
        algorithm, listed = "sha256", digest("sha256", response.iter_content(1 << 20))
    with open(wheel, "rb") as file:
        return digest(algorithm, iter(lambda: file.read(1 << 20), b"")) == listed.lower()


def compare(settings: Settings, wheels: List[str]) -> None:
    index = (os.environ.get("WHLFACTORY_INDEX_URL") or listing_address(address(settings))).rstrip("/") + "/"
    session = open_session(settings, index)
    pages: Dict[str, Dict[str, str]] = {}
    for place, wheel in enumerate(wheels):
        # This also makes twine refuse now what it would refuse between two uploads.
        package = PackageFile.from_filename(wheel, None)
        project = re.sub(r"[-_.]+", "-", package.safe_name).lower()
        if project not in pages:
            pages[project] = listed_files(session, f"{index}{project}/")
        url = pages[project].get(package.basefilename)
        say(
            "lacking" if url is None else "same" if is_same(session, index, url, wheel) else "different",
            place,
        )


def send(settings: Settings, wheels: List[str]) -> None:
    password_of(settings)
    folder = os.environ["WHLFACTORY_ATTESTATIONS"]
    settings.attestations = bool(folder)
    for place, wheel in enumerate(wheels):
        say("sending", place)
        attestation = os.path.join(folder, os.path.basename(wheel) + ".publish.attestation")
        upload(settings, [wheel, attestation] if folder else [wheel])
        say("sent", place)


def reason_in(page: str) -> str:
    """The words of a server's answer, which may be HTML. They must not steer or flood the terminal."""
    text = html.unescape(re.sub(r"(?is)<(head|script|style)\b.*?</\1>|</?[a-z!][^<>]*>", " ", page[:100_000]))
    return "".join(filter(str.isprintable, scrub(" ".join(text.split()))))[:1000]


def explain(error: Exception, task: str) -> Tuple[str, str, bool]:
    """The message, the cure, and whether the input is at fault."""
    usual = {"destination": DESTINATION, "compare": LISTING, "upload": AGAIN}[task]
    if isinstance(error, exceptions.NonInteractive):
        return "twine has no credentials for this index", CREDENTIALS, True
    if isinstance(error, exceptions.TrustedPublishingFailure):
        return str(error), CREDENTIALS, False
    if isinstance(error, exceptions.InvalidDistribution):
        return f"twine refuses a wheel: {error}", "correct the project's metadata, and build again", False
    if isinstance(error, requests.HTTPError) and error.response is not None:
        answer = error.response
        cures = {401: CREDENTIALS, 403: CREDENTIALS, 409: f"it has the file, yet does not list it: {LISTING}"}
        cure = cures.get(
            answer.status_code, usual if answer.status_code >= 500 else f"correct that, then {AGAIN}"
        )
        status = f"{answer.url.partition('?')[0]} answered {answer.status_code} {answer.reason}"
        return ": ".join(filter(None, [status, reason_in(answer.text)])), cure, False
    if isinstance(error, requests.ConnectionError):
        return f"the connection to the index failed: {error}", usual, False
    return str(error) or type(error).__name__, usual, task == "destination"


def main(task: str, wheels: List[str]) -> None:
    logging.disable(logging.CRITICAL)
    try:
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            settings = read_settings()
            if task == "destination":
                say(task, destination(settings))
            else:
                (compare if task == "compare" else send)(settings, wheels)
    except Exception as error:
        message, hint, is_input = explain(error, task)
        say("failure", {"message": scrub(message), "hint": hint, "is_input": is_input})
        sys.exit(1)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
