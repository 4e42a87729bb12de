#!/bin/sh
# Builds libc++ as a shared library. That takes a minute, so it waits until a build links C++. zig's own lock keeps two
# calls from compiling at once.
set -e
cd "${0%/bin/*}"
export ZIG_GLOBAL_CACHE_DIR=cxx-cache ZIG_LOCAL_CACHE_DIR=cxx-cache
unset CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH LIBRARY_PATH
scratch=$(mktemp -d building.XXXXXX)
trap 'rm -rf "$scratch"' EXIT
echo 'int main() { return 0; }' >"$scratch/empty.cpp"
# zig builds it to be private to one program. These edits of Clang's options make its symbols public again.
public='x-fvisibility=hidden x-D_LIBCPP_DISABLE_VISIBILITY_ANNOTATIONS x-D_LIBCXXABI_DISABLE_VISIBILITY_ANNOTATIONS'
# On POWER, zig takes a `long double` that glibc has had only since 2.32.
CCC_OVERRIDE_OPTIONS="# $public x-D_LIBUNWIND_HIDE_SYMBOLS x-mabi=ieeelongdouble" \
    zig/zig c++ @TARGET@ -O2 -s -w -shared -fPIC "$scratch/empty.cpp" -o "$scratch/empty.so"
# A version of its own keeps a module from taking these functions from a libstdc++ in the same process.
echo 'WHLFACTORY_LIBCXX { global: *; };' >"$scratch/versions"
"$PWD/bin/gcc" -shared -s -Wl,-soname,@LIBRARY@,--version-script,"$scratch/versions",-z,defs -o "$scratch/library" \
    -Wl,--whole-archive cxx-cache/o/*/libc++.a cxx-cache/o/*/libc++abi.a cxx-cache/o/*/libunwind.a -Wl,--no-whole-archive
mv "$scratch/library" runtime/@LIBRARY@
