#!/usr/bin/env bash
# A compiler that makes Mach-O files, and delocate with LLVM's versions of the tools that it calls.
. "$(dirname "$0")/common.sh"

install_macos() {
    python3 -m venv "$TOOLS/macos"
    "$TOOLS/macos/bin/pip" install --quiet --only-binary=:all: "$@"
}

# Nothing here can sign a file, so codesign does nothing.
link_apple_tools() {
    mkdir "$TOOLS/apple"
    for name in otool lipo install_name_tool; do
        ln -s "/usr/bin/llvm-${name//_/-}-15" "$TOOLS/apple/$name"
    done
    ln -s /bin/true "$TOOLS/apple/codesign"
}

debian llvm-15
once macos install_macos delocate ziglang
once apple link_apple_tools
