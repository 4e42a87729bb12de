#!/usr/bin/env bash
# The judges of the recipe's schema, of the lists of bundled libraries, and of SDK archives.
. "$(dirname "$0")/common.sh"

install_validators() {
    python3 -m venv "$TOOLS/schemas"
    "$TOOLS/schemas/bin/pip" install --quiet --only-binary=:all: "$@"
}

once schemas install_validators check-jsonschema 'cyclonedx-python-lib[json-validation]'
debian git unzip 7zip
