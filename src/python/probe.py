"""Prints what a build must know of this interpreter: names and values, each after a NUL.

It runs for every candidate, so it imports nothing slow, such as json, platform or typing.
"""

import _imp
import os
import sys
import sysconfig


def config(name: str) -> str:
    return str(sysconfig.get_config_var(name) or "")


def first_with(file: str, folders: "list[str]") -> str:
    return next((folder for folder in folders if os.path.isfile(os.path.join(folder, file))), folders[-1])


def is_musl() -> bool:
    if sys.platform != "linux":
        return False
    try:
        return not os.confstr("CS_GNU_LIBC_VERSION")
    except (OSError, ValueError):
        return True


def version(parts: "tuple[int, int, int, str, int]") -> str:
    major, minor, micro, level, serial = parts
    ending = {"alpha": "a", "beta": "b", "candidate": "rc"}.get(level)
    return f"{major}.{minor}.{micro}" + (f"{ending}{serial}" if ending else "")


def windows_facts(release: str, build: str) -> "dict[str, str]":
    minor, name = sys.version_info[1], sys.implementation.name
    # Before 3.8.7, sysconfig gives a bare .pyd.
    suffix = _imp.extension_suffixes()[0]
    threading = "t" if config("Py_GIL_DISABLED") else ""
    debug = "_d" if suffix.startswith("_d") else ""
    include, libs = (os.path.join(sys.base_prefix, folder) for folder in ("include", "libs"))
    arch = {"win-amd64": "x86_64", "win-arm64": "aarch64"}.get(sysconfig.get_platform(), "i686")
    machine = os.environ.get("PROCESSOR_ARCHITEW6432") or os.environ.get("PROCESSOR_ARCHITECTURE", "")
    return {
        "include": include,
        "config_include": include,
        "library_name": f"python3{minor}{threading}{debug}",
        "library_folder": libs,
        "stable_library": os.path.join(libs, f"python3{threading}{debug}.lib"),
        "shared": "1",
        "ext_suffix": suffix,
        "abi_flags": threading + debug[1:] + ("m" if minor < 8 and name == "cpython" else ""),
        "arch": arch,
        "marker.platform_machine": machine,
        "marker.platform_release": release,
        "marker.platform_system": "Windows",
        "marker.platform_version": build,
    }


def posix_facts(system: "os.uname_result") -> "dict[str, str]":
    name = sys.implementation.name
    narrow = {"x86_64": "i686", "aarch64": "armv7l"} if sys.maxsize < 2**32 else {"arm64": "aarch64"}
    base = {"base": sys.base_prefix, "platbase": sys.base_exec_prefix}
    paths = sysconfig.get_paths("posix_prefix", vars=base)
    include = first_with("Python.h", [sysconfig.get_path("include"), paths["include"]])
    # Debian's pyconfig.h only includes the one in this folder.
    multiarch = os.path.join(os.path.dirname(include), config("MULTIARCH"), os.path.basename(include))
    if name == "pypy":
        library_name = os.path.splitext(config("LDLIBRARY"))[0][len("lib") :]
    else:
        library_name = "python" + config("LDVERSION")
    shared = name == "pypy" or bool(config("Py_ENABLE_SHARED") or config("PYTHONFRAMEWORK"))
    suffix = "a" if not shared else "dylib" if system.sysname == "Darwin" else "so"
    # An installation that was moved still has its first place in LIBDIR.
    library_folders = [os.path.join(sys.base_prefix, folder) for folder in ("lib", "bin")]
    library_folders += [config("LIBPL"), config("LIBDIR")][:: -1 if shared else 1]
    return {
        "include": include,
        "config_include": first_with("pyconfig.h", [multiarch, paths["platinclude"], include]),
        "library_name": library_name,
        "library_folder": first_with(f"lib{library_name}.{suffix}", library_folders),
        "shared": "1" if shared else "",
        "ext_suffix": config("EXT_SUFFIX"),
        "abi_flags": getattr(sys, "abiflags", ""),
        "arch": narrow.get(system.machine, system.machine),
        "musl": "1" if is_musl() else "",
        "marker.platform_machine": system.machine,
        "marker.platform_release": system.release,
        "marker.platform_system": system.sysname,
        "marker.platform_version": system.version,
    }


def facts() -> "dict[str, str]":
    if sys.platform == "win32":
        major, minor, build = sys.getwindowsversion()[:3]
        system = windows_facts("11" if build >= 22000 else str(major), f"{major}.{minor}.{build}")
    else:
        system = posix_facts(os.uname())
    name = sys.implementation.name
    return {
        **system,
        "executable": sys.executable,
        "prefix": sys.base_prefix,
        "free_threaded": config("Py_GIL_DISABLED"),
        "marker.implementation_name": name,
        "marker.implementation_version": version(sys.implementation.version),
        "marker.os_name": os.name,
        "marker.platform_python_implementation": {"cpython": "CPython", "pypy": "PyPy"}.get(name, name),
        "marker.python_full_version": version(sys.version_info),
        "marker.python_version": "{}.{}".format(*sys.version_info),
        "marker.sys_platform": sys.platform,
    }


sys.stdout.buffer.write(os.fsencode("".join(f"\0{name}\0{value}" for name, value in facts().items())))
