"""Compiles one source under random options, which differ a little between interpreters.

Each compile goes through the launcher and then past it, and the two must agree.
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
-fsanitize=undefined -frecord-gcc-switches -mtune=native""".split()


def compile_with(program, options, source):
    """The object, or None."""
    command = [program, *options, "-Ione", "-c", source, "-o", "a.o"]
    return None if subprocess.run(command).returncode else open("a.o", "rb").read()


def main(name, count):
    shims, _, others = os.environ["PATH"].partition(":")
    for folder in ("one", "two"):
        os.mkdir(folder)
        open(f"{folder}/found.h", "w").write(f"#define FOUND {ord(folder[0])}\n")
    chance, is_later = random.Random(20261229), sys.version_info[1] == 12
    for case in range(count):
        options = chance.sample(OPTIONS, chance.randrange(6))
        changed = list(options)
        changed.insert(chance.randint(0, len(options)), chance.choice(OPTIONS))
        changed = chance.choice([changed, changed, options[1:], options[::-1]])
        # The launcher maps this folder too, and the project's own map has the last word.
        options = [*(changed if is_later else options), f"-ffile-prefix-map={os.getcwd()}=/here"]
        open(f"{case}.c", "w").write(SOURCE)
        ours = compile_with(os.path.join(shims, name), options, f"{case}.c")
        assert ours == compile_with(shutil.which(name, path=others), options, f"{case}.c"), options
