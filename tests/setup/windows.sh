#!/usr/bin/env bash
# What it takes to build whlfactory.exe on Linux and to run it under Wine.
. "$(dirname "$0")/common.sh"

sources=$(realpath "$(dirname "$0")/../windows")
host=$TOOLS/windows-host
mingw=x86_64-w64-mingw32
mkdir -p "$host"
group wine

rust=$(rustc --version | cut -d' ' -f2)
conda windows-host/rust --no-deps "rust-std-x86_64-pc-windows-msvc=$rust"

# import_library DLL NAME: makes NAME.lib for the symbols on standard input.
import_library() {
    { printf 'LIBRARY %s\nEXPORTS\n' "$1" && cat; } >"$2.def"
    "$mingw-dlltool" --input-def "$2.def" --output-lib "$2.lib"
}

# Stands in for the Windows SDK's libraries, and for one DLL that Wine 8 lacks.
make_libraries() (
    mkdir "$host/lib" && cd "$host/lib"
    for name in advapi32 bcrypt dbghelp kernel32 ntdll ole32 oleaut32 shell32 userenv ws2_32; do
        cp "/usr/$mingw/lib/lib$name.a" "$name.lib"
    done
    llvm-readobj-15 --coff-exports "$TOOLS/windows/3.12/ucrtbase.dll" | awk '$1 == "Name:" && $2 ~ /^[A-Za-z0-9_]+$/ { print $2 }' |
        import_library ucrtbase.dll msvcrt
    echo __chkstk | import_library ntdll.dll stack
    "$mingw-gcc-posix" -O1 -c "$sources/start.c" -o start.obj
    "$mingw-gcc-posix" -O1 -shared "$sources/random.c" -ladvapi32 -o bcryptprimitives.dll
)

# bridge FOLDER NAME PROGRAM: makes NAME.exe, which runs that Linux program.
bridge() {
    mkdir -p "$host/bridges/$1/linux"
    cp "$host/bridges/bridge.exe" "$host/bridges/$1/$2.exe"
    ln -s "$3" "$host/bridges/$1/linux/$2"
}

make_bridges() {
    mkdir "$host/bridges"
    "$mingw-gcc-posix" -O1 -municode "$sources/bridge.c" -o "$host/bridges/bridge.exe"
    for name in gcc g++ ar ranlib strip objdump windres; do
        bridge mingw "$name" "$(command -v "$mingw-$name-posix" || command -v "$mingw-$name")"
    done
    bridge llvm clang-cl /usr/lib/llvm-15/bin/clang
    for name in lld-link llvm-lib llvm-rc llvm-mt; do
        bridge llvm "$name" "/usr/lib/llvm-15/bin/$name"
    done
}

install_tools() {
    local pip=("$TOOLS/judges/bin/pip" --quiet) choice=(--no-deps --only-binary=:all: --platform win_amd64)
    "${pip[@]}" download "${choice[@]}" --dest "$host/tools/wheels" "$@"
    "${pip[@]}" install "${choice[@]}" --target "$host/tools" "$host"/tools/wheels/*.whl
}

version=$(cat "$0" "$sources"/*.c | cksum)
once windows-host/lib make_libraries "$version"
once windows-host/bridges make_bridges "$version"
once windows-host/tools install_tools cmake ninja uv pybind11 'nvidia-cuda-'{nvcc,runtime,crt}'==13.*'
