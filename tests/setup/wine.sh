#!/usr/bin/env bash
# Compilers for Windows, Wine, and the Pythons that run under it.
. "$(dirname "$0")/common.sh"

group ccache
debian g++-mingw-w64-x86-64-posix wine64 wine
# GNU ld makes neither delay imports nor ARM64 code.
debian clang-15 lld-15 llvm-15

make_prefix() {
    export WINEPREFIX=$TOOLS/wine WINEDEBUG=-all WINEDLLOVERRIDES='mscoree=;mshtml=;winemenubuilder.exe='
    # Wine's services would hold a pipe open.
    { wine wineboot --init && wine winecfg -v win10 && wineserver --wait; } </dev/null >/dev/null 2>&1
}

# What a case-insensitive disk would have made, less the calls that Wine 8 lacks.
install_windows_python() {
    local prefix=$TOOLS/windows/$1
    micromamba create --quiet --yes --platform win-64 --prefix "$prefix" --channel conda-forge "${@:2}"
    if [ -d "$prefix/lib" ]; then
        cp -a "$prefix"/lib/python3*/site-packages/. "$prefix/Lib/site-packages/" 2>/dev/null || true
        rm -r "${prefix:?}/lib"
    fi
    ln -s include "$prefix/Include"
    rm -f "$prefix"/DLLs/_wmi*.pyd
    printf 'import _winapi\n\nvars(_winapi).pop("CopyFile2", None)\n' >"$prefix/Lib/sitecustomize.py"
}

# Nothing here can run it, so it comes without its dependencies, which micromamba would insist on finding.
install_arm64_python() {
    local url
    url=$(micromamba search --json --platform win-arm64 --channel conda-forge "$1" | grep -o -m1 'http[^"]*\.conda')
    micromamba create --quiet --yes --platform win-arm64 --prefix "$TOOLS/windows/arm64" "$url"
}

once wine make_prefix
for version in 3.7 3.9 3.12; do
    once "windows/$version" install_windows_python "$version" "python=$version" pip
done
once windows/arm64 install_arm64_python 'python=3.14.*=*_cp314'
