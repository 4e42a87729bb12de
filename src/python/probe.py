"""Prints what a build must know of this interpreter: names and values, each after a NUL.

It runs for every candidate, so it imports nothing slow, such as json, platform or typing.
"""

import os
import sys
import sysconfig


def config(name: str) -> str:
    return str(sysconfig.get_config_var(name) or "")


def first_with(file: str, folders: "list[str]") -> str:
    return next((folder for folder in folders if os.path.isfile(os.path.join(folder, file))), folders[-1])


def is_musl() -> bool:
    try:
        return not os.confstr("CS_GNU_LIBC_VERSION")
    except (OSError, ValueError):
        return sys.platform == "linux"


def version(parts: "tuple[int, int, int, str, int]") -> str:
    major, minor, micro, level, serial = parts
    ending = {"alpha": "a", "beta": "b", "candidate": "rc"}.get(level)
    return f"{major}.{minor}.{micro}" + (f"{ending}{serial}" if ending else "")


def facts() -> "dict[str, str]":
    system = os.uname()
    name = sys.implementation.name
    narrow = {"x86_64": "i686", "aarch64": "armv7l"} if sys.maxsize < 2**32 else {}
    base = {"base": sys.base_prefix, "platbase": sys.base_exec_prefix}
    paths = sysconfig.get_paths("posix_prefix", vars=base)
    include = first_with("Python.h", [sysconfig.get_path("include"), paths["include"]])
    # Debian's pyconfig.h only includes the one in this folder.
    multiarch = os.path.join(os.path.dirname(include), config("MULTIARCH"), os.path.basename(include))
    if name == "pypy":
        library_name = os.path.splitext(config("LDLIBRARY"))[0][len("lib") :]
    else:
        library_name = "python" + config("LDVERSION")
    shared = name == "pypy" or bool(config("Py_ENABLE_SHARED"))
    # An installation that was moved still has its first place in LIBDIR.
    library_folders = [os.path.join(sys.base_prefix, folder) for folder in ("lib", "bin")]
    library_folders += [config("LIBPL"), config("LIBDIR")][:: -1 if shared else 1]
    return {
        "executable": sys.executable,
        "prefix": sys.base_prefix,
        "include": include,
        "config_include": first_with("pyconfig.h", [multiarch, paths["platinclude"], include]),
        "library_name": library_name,
        "library_folder": first_with(f"lib{library_name}.{'so' if shared else 'a'}", library_folders),
        "shared": "1" if shared else "",
        "ext_suffix": config("EXT_SUFFIX"),
        "abi_flags": getattr(sys, "abiflags", ""),
        "free_threaded": config("Py_GIL_DISABLED"),
        "arch": narrow.get(system.machine, system.machine),
        "musl": "1" if is_musl() else "",
        "marker.implementation_name": name,
        "marker.implementation_version": version(sys.implementation.version),
        "marker.os_name": os.name,
        "marker.platform_machine": system.machine,
        "marker.platform_python_implementation": {"cpython": "CPython", "pypy": "PyPy"}.get(name, name),
        "marker.platform_release": system.release,
        "marker.platform_system": system.sysname,
        "marker.platform_version": system.version,
        "marker.python_full_version": version(sys.version_info),
        "marker.python_version": "{}.{}".format(*sys.version_info),
        "marker.sys_platform": sys.platform,
    }


sys.stdout.buffer.write(os.fsencode("".join(f"\0{name}\0{value}" for name, value in facts().items())))
