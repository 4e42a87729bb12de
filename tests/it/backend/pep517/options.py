"""Compiles random sources under random options. Either may differ a little between interpreters.

Each compile goes through the launcher and then past it, and the two must agree. The later interpreter gets
the earlier one's object whenever their keys are equal, so equal keys must mean equal objects.
"""

import os
import random
import shutil
import subprocess
import sys

SOURCE = """
#include <limits.h>
#include <string.h>
#include "found.h"
#ifndef NUMBER
#define NUMBER 1
#endif
enum small { ONE };
int shared, numbers[] = {NUMBER, FOUND, sizeof(enum small), (char)-1};
int overflows(int a) { int idle; return a + 1 > a; }
float mix(float a, float b, unsigned n) { return n < shared ? a * b + a : a / 3; }
int alias(int *a, float *b) { *a = 1; *b = 0; return *a; }
size_t length(const char *text) { char copy[64]; strcpy(copy, text); return strlen(copy) + strlen("abc"); }
"""
OPTIONS = """-O0 -O1 -O2 -Os -g -g1 -g0 -gdwarf-4 -fPIC -fno-pic -fcommon -fno-builtin -fshort-enums
-funsigned-char -ffast-math -ffp-contract=off -fno-strict-aliasing -fvisibility=hidden -ftrapv
-fstack-protector-all -ffunction-sections -fno-omit-frame-pointer -std=c99 -std=gnu11 -DNUMBER=2 -UNUMBER
-DIDLE -D_FORTIFY_SOURCE=2 -Wp,-DNUMBER=3 -Ione -Itwo -isystemtwo -Iabsent -Wall -Wextra -Werror -w
-Wno-unused-variable -Werror=sign-compare -pedantic -pipe -pthread -Wa,--noexecstack -Wl,-s -g3
-fsanitize=undefined -frecord-gcc-switches -mtune=native -fmessage-length=0 -msse4.2 -xc++""".split()

# Each is a line, and a condition that it may make true. `pragma.h` has the first of these pragmas.
GATES = [
    ("", "1"),
    ("", "0"),
    ('#pragma GCC target("sse4.2")', "defined __SSE4_2__"),
    ('#define AVX _Pragma("GCC target(\\"avx\\")")\nAVX', "defined __AVX__"),
    ('#pragma GCC optimize("O2")', "defined __OPTIMIZE__"),
    ('_Pragma("GCC optimize(\\"fast-math\\")")', "defined __FAST_MATH__"),
    ('#include "pragma.h"', "defined __SSE4_2__"),
    ("#include <pragma.h>", "defined __SSE4_2__"),
    ("#include <nmmintrin.h>", "defined __SSE4_2__"),
]
# Each is what comes before the gate, and what comes behind it. Most bring the case's value into the object.
USES = [
    ("", "int value;"),
    ("", "int value = OPTION;"),
    ("#define JOIN(a, b) a##b", "int value = JOIN(OPT, ION);"),
    ('#include "value.h"', "int value = HEADER;"),
    ("", '#include "value.h"\nint value = HEADER;'),
    ("", "#include <system_value.h>\nint value = HEADER;"),
    ("", "#if __has_include(<two.h>)\nint value = 2;\n#endif"),
    ("", "#pragma pack(OPTION)\nstruct { char a; double b; } value = {1, 1};"),
    ("", '__asm__(".data\\n.incbin \\"value.h\\"\\n.text");'),
]


def write(path, text):
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    with open(path, "w") as file:
        file.write(text + "\n")


def random_source(chance):
    opening, condition = chance.choice(GATES)
    before, behind = chance.choice(USES)
    return "\n".join([SOURCE, before, opening, f"#if {condition}", behind, "#endif"])


def set_value(value):
    """Puts the value in the files that a source may read, and returns the options that lead to them."""
    for header in ("value.h", "system/system_value.h"):
        write(header, f"#define HEADER {value}")
    shutil.rmtree("maybe", ignore_errors=True)
    write("maybe/two.h" if value == 2 else "maybe/other.h", "")
    return ["-isystem", "system", "-Imaybe"]


def compile_with(program, options, source):
    """The object and the files that it depends on, or None."""
    command = [program, *options, "-Ione", "-MD", "-c", source, "-o", "a.o"]
    if subprocess.run(command).returncode:
        return None
    files = open("a.d").read().replace("\\\n", " ").split()[1:]
    return open("a.o", "rb").read(), set(map(os.path.realpath, files))


def main(name, count):
    shims, _, others = os.environ["PATH"].partition(":")
    for folder in ("one", "two"):
        write(f"{folder}/found.h", f"#define FOUND {ord(folder[0])}")
    for header in ("pragma.h", "system/pragma.h"):
        write(header, GATES[2][0])
    chance = random.Random(20261229)
    is_later = sys.version_info[1] == 12
    for case in range(count):
        options = chance.sample(OPTIONS, chance.randrange(6))
        changed = list(options)
        changed.insert(chance.randint(0, len(options)), chance.choice(OPTIONS))
        changed = chance.choice([changed, changed, options[1:], options[::-1]])
        # One thing changes at a time, since a change that the key sees would hide one that it misses.
        change = chance.choice(["options", "options", "definition", "files"])
        write(f"{case}.c", random_source(chance))
        if not is_later:
            change = None
        options = [
            *(changed if change == "options" else options),
            "-DOPTION=2" if change == "definition" else "-DOPTION=1",
            *set_value(2 if change == "files" else 1),
            # The launcher maps this folder too, and the project's own map has the last word.
            f"-ffile-prefix-map={os.getcwd()}=/here",
        ]
        ours = compile_with(os.path.join(shims, name), options, f"{case}.c")
        theirs = compile_with(shutil.which(name, path=others), options, f"{case}.c")
        assert ours == theirs, (options, open(f"{case}.c").read())
