#!/bin/sh
# zig's LLD, with the behaviour of GNU ld. zig's libgcc is one object, so a binary is to keep only what it uses of that.
collecting=--gc-sections
for argument do
    case $argument in -r | --relocatable) collecting= ;; esac
done
exec "${0%/bin/*}/zig/zig" ld.lld $collecting -z nostart-stop-gc --undefined-version "$@"
