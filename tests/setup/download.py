"""Downloads sdists from pip's index: FOLDER NAME==VERSION...

Each is saved as NAME.tar.gz. `pip download` would run its setup.py, which some cannot do by themselves.
"""

import os
import re
import sys
from pathlib import Path
from urllib.parse import urljoin
from urllib.request import urlopen

from pip._internal.models.index import PyPI

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
for name, version in (pin.split("==") for pin in sys.argv[2:]):
    page = urlopen(f"{os.environ.get('PIP_INDEX_URL', PyPI.simple_url).rstrip('/')}/{name}/")
    link = re.search(rf'href="([^"#]*-{re.escape(version)}\.tar\.gz)["#]', page.read().decode())
    if not link:
        sys.exit(f"the index has no sdist of {name} {version}")
    (folder / f"{name}.tar.gz").write_bytes(urlopen(urljoin(page.url, link[1])).read())
