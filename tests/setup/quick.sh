#!/usr/bin/env bash
# What every test may use: Pythons, build tools, linters, and small judges from PyPI.
. "$(dirname "$0")/common.sh"

venv judges auditwheel check-jsonschema cmake mypy ninja packaging patchelf 'pip>=25' ruff twine uv wheel
# The backends whose metadata ours is compared with.
venv backends 'scikit-build-core==1.2.*' 'setuptools>=77' 'packaging>=26'
# The oldest CMake and Ninja that whlfactory accepts.
venv old 'cmake==3.18.*' 'ninja==1.10.*' uv
venv pypiserver 'pypiserver[passlib]==2.4.2'
# With these packages beside it, check-jsonschema would take seconds to start.
venv cyclonedx 'cyclonedx-python-lib[json-validation]'

mkdir -p "$TOOLS/pythons"
for version in 3.6 3.7 3.8 3.9 3.10 3.11 3.12 3.13; do
    compgen -G "${PYENV_ROOT:-$HOME/.pyenv}/versions/$version.*[0-9]/bin/python$version" >/dev/null ||
        "python$version-config" --includes >/dev/null 2>&1 ||
        conda "pythons/$version" "python=$version"
done

# A quick run has these first on PATH, so that it fails here as it would on a machine without the programs.
make_refusals() {
    mkdir "$TOOLS/refusals"
    for name; do
        printf '#!/bin/sh\necho "a quick test may not run %s" >&2\nexit 127\n' "$name" >"$TOOLS/refusals/$name"
        chmod +x "$TOOLS/refusals/$name"
    done
}

once refusals make_refusals c++ g++ clang clang++ clang-15 gfortran musl-gcc {aarch64-linux-gnu,x86_64-w64-mingw32}-{gcc,g++}{,-posix} \
    nvcc hipcc wine qemu-{aarch64,x86_64} micromamba ccache sccache distcc unzip 7zz unshare
