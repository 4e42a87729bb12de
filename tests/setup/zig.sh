#!/usr/bin/env bash
# A compiler that makes Mach-O files, and delocate with LLVM's versions of the tools that it calls.
. "$(dirname "$0")/common.sh"

# Nothing here can sign a file, so codesign does nothing. LLVM's otool lacks -m, which concerns only archives.
make_apple_tools() {
    mkdir "$TOOLS/apple"
    cd "$TOOLS/apple"
    ln -s /usr/bin/llvm-lipo-15 lipo
    ln -s /usr/bin/llvm-install-name-tool-15 install_name_tool
    ln -s /bin/true codesign
    cat >otool <<'END'
#!/bin/sh
for word; do shift; [ "$word" = -m ] || set -- "$@" "$word"; done
exec /usr/bin/llvm-otool-15 "$@"
END
    chmod +x otool
}

debian llvm-15
venv macos delocate ziglang
once apple make_apple_tools
