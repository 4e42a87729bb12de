#!/bin/sh
# zig's Clang and LLD, driven as a usual toolchain. `zig cc` would add options of its own, and refuses many of a linker's.
prefix=${0%/bin/*}
mode=@MODE@
links=yes
wants_cxx=
[ $mode = gcc ] || wants_cxx=yes
for argument do
    shift
    case $argument in
    -c | -E | -S | -M | -MM | -fsyntax-only | '-###' | --version | -print-* | --print-* | -dump*) links= ;;
    -lstdc++ | -lc++) wants_cxx=yes ;;
    # All binaries of a wheel share one C++ library, so that exceptions pass between them.
    -static-libstdc++ | -static-libgcc) continue ;;
    esac
    set -- "$@" "$argument"
done
if [ -n "$links" ] && [ -n "$wants_cxx" ] && [ "$*" != -v ]; then
    [ -e "$prefix/sysroot/usr/lib/@LIBRARY@" ] || "$prefix/bin/make-cxx-library" >&2 || exit
    # A build may run what it links. Bundling takes the path out again.
    set -- "$@" -Xlinker -rpath -Xlinker "$prefix/runtime" -Xlinker --disable-new-dtags
fi
exec "$prefix/zig/zig" clang --driver-mode=$mode --no-default-config --config="$prefix/clang.cfg" "$@"
