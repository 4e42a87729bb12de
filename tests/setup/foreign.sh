#!/usr/bin/env bash
# A Python for musl, built from source, and a cache in which whlfactory keeps the cross tools that it fetches.
. "$(dirname "$0")/common.sh"

# Only the modules that need no other library are built, and setuptools gets zlib from its source too.
make_musl_python() {
    local scratch
    scratch=$(mktemp -d)
    cd "$scratch"
    debian_apt bookworm amd64 source --download-only python3.11 zlib
    tar -xf python3.11_*.orig.tar.*z
    tar -xf zlib_*.orig.tar.*z*[^c]
    (cd zlib-*/ && musl-gcc -O1 -fPIC -w -DHAVE_UNISTD_H -c ./*.c && ar rcs ../libz.a ./*.o && cp zlib.h zconf.h ..)
    # configure would take the answer for the platform's triplet, and find that it is not glibc's.
    printf '#!/bin/sh\n[ "$1" = --print-multiarch ] || exec musl-gcc "$@"\n' >cc
    chmod +x cc
    cd Python-*/
    ./configure --quiet --prefix="$TOOLS/foreign/musl" CC="$scratch/cc" OPT=-O0 PKG_CONFIG=false --without-ensurepip \
        --disable-test-modules --without-static-libpython ZLIB_CFLAGS="-I$scratch" ZLIB_LIBS="$scratch/libz.a" \
        CPPFLAGS="-I$scratch" LDFLAGS="-L$scratch"
    # setup.py would add glibc's headers, so the modules go into the program.
    sed 's/^\*shared\*/*static*/; /^xxlimited/d' Modules/Setup.stdlib >Modules/Setup.local
    : >setup.py
    make --silent --jobs "$(nproc)" Makefile
    make --silent --jobs "$(nproc)" python pybuilddir.txt
    make --silent altbininstall inclinstall libinstall COMPILEALL_OPTS=--help >/dev/null
    mkdir -p "$TOOLS/foreign/musl/lib/python3.11/lib-dynload"
    cp "$(cat pybuilddir.txt)"/_sysconfigdata*.py "$TOOLS/foreign/musl/lib/python3.11"
    rm -rf "$scratch"
}

group musl manylinux
once foreign/musl make_musl_python
