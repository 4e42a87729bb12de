"""The version and the flavour of this wheel."""

__version__: str = "${version}"
version: str = __version__
flavour: str = "${flavour}"
