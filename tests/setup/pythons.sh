#!/usr/bin/env bash
# The interpreters that pyenv lacks, as installations under $TOOLS/pythons.
. "$(dirname "$0")/common.sh"

debian python3-dev
mkdir -p "$TOOLS/pythons"
conda pythons/3.14 'python=3.14.*=*_cp314'
conda pythons/3.13t python=3.13 python-freethreading
conda pythons/pypy3.9 pypy3.9
for version in 3.6 3.7 3.8 3.9 3.10 3.11 3.12 3.13; do
    if ! compgen -G "${PYENV_ROOT:-$HOME/.pyenv}/versions/$version.*[0-9]/bin/python$version" >/dev/null; then
        conda "pythons/$version" "python=$version"
    fi
done
