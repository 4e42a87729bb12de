#!/usr/bin/env python3
"""`strip` for the linked files of any processor, which zig lacks: strip [OPTIONS] [-o OUTPUT] FILE...

It drops the symbol table and the debug information. Objects and archives stay as they are.
"""

import argparse
import shutil
import struct

LINKED_KINDS = (2, 3)
LOADED = 2
WITHOUT_BYTES = 8
# Places in a section's header.
NAME, KIND, FLAGS, OFFSET, SIZE = 0, 1, 2, 4, 5


def stripped(elf: bytes) -> bytes:
    if elf[:4] != b"\x7fELF":
        return elf
    order = "<" if elf[5] == 1 else ">"
    word, table_field, count_field = ("Q", 40, 60) if elf[4] == 2 else ("I", 32, 48)
    (kind,) = struct.unpack_from(order + "H", elf, 16)
    (table,) = struct.unpack_from(order + word, elf, table_field)
    count, names_index = struct.unpack_from(order + "HH", elf, count_field)
    if kind not in LINKED_KINDS or count == 0:
        return elf
    header = struct.Struct(f"{order}II{word * 4}II{word * 2}")
    sections = [list(header.unpack_from(elf, table + at * header.size)) for at in range(count)]
    names = sections[names_index][OFFSET]

    loaded = [it for it in sections if it[FLAGS] & LOADED and it[KIND] != WITHOUT_BYTES]
    result = bytearray(elf[: max(it[OFFSET] + it[SIZE] for it in loaded)])
    for section in sections[1:]:
        if section[FLAGS] & LOADED:
            continue
        if elf.startswith((b".debug", b".symtab", b".strtab"), names + section[NAME]):
            # An empty header keeps the numbers of the other sections.
            section[:] = [0] * len(section)
        else:
            content = elf[section[OFFSET] : section[OFFSET] + section[SIZE]]
            section[OFFSET] = len(result)
            result += content
    result += bytes(-len(result) % 8)
    struct.pack_into(order + word, result, table_field, len(result))
    return bytes(result) + b"".join(header.pack(*section) for section in sections)


def main() -> None:
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("-o")
    parser.add_argument("-R", "--remove-section", "-K", "-N")
    options, rest = parser.parse_known_args()
    for path in (word for word in rest if not word.startswith("-")):
        with open(path, "rb") as file:
            content = stripped(file.read())
        with open(options.o or path, "wb") as file:
            file.write(content)
        shutil.copymode(path, options.o or path)


if __name__ == "__main__":
    main()
