"""Mends what the target's Python says of itself. It is imported whenever that Python starts here."""

import importlib.machinery as machinery
import sys
import sysconfig

# `typing` takes long to import under an emulator.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Dict

SUFFIX = "${suffix}"


def corrections(settings: "Dict[str, Any]") -> "Dict[str, str]":
    """An unpacked Python still names the folders and the compilers of the machine that built it."""
    changes = {}
    built_in = str(settings.get("INCLUDEDIR", "")).rpartition("/")[0] + "/"
    for name, value in settings.items():
        if len(built_in) > 1 and isinstance(value, str) and value.startswith(built_in) and " " not in value:
            changes[name] = sys.base_prefix + "/" + value[len(built_in) :]
    changes.update(CC="gcc", CXX="g++", LINKCC="gcc", AR="ar")
    for name, compiler in [("LDSHARED", "gcc"), ("BLDSHARED", "gcc"), ("LDCXXSHARED", "g++")]:
        changes[name] = compiler + " -shared" + str(settings.get(name, "")).partition(" -shared")[2]
    # Its pkg-config files name those folders too.
    changes["LIBPC"] = ""
    changes.update(EXT_SUFFIX=SUFFIX, SOABI=SUFFIX.split(".")[1])
    return changes


def correct_settings() -> None:
    settings = sysconfig.get_config_vars()
    changes = corrections(settings)
    settings.update(changes)
    # distutils fills a table of its own from this module.
    for name, module in list(sys.modules.items()):
        if name.startswith("_sysconfigdata"):
            module.build_time_vars.update(changes)


def accept_suffix() -> None:
    """A musl Python from source may not have the suffix that musllinux wheels do."""
    if SUFFIX in machinery.EXTENSION_SUFFIXES:
        return
    machinery.EXTENSION_SUFFIXES.insert(0, SUFFIX)
    sys.path_hooks[-1] = machinery.FileFinder.path_hook(
        (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
        (machinery.SourceFileLoader, machinery.SOURCE_SUFFIXES),
        (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
    )
    sys.path_importer_cache.clear()


class CythonWatcher:
    """A finder that adapts `cythonize` as it is imported."""

    @staticmethod
    def find_spec(name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        if name != "Cython.Build.Dependencies":
            return None
        spec: Any = machinery.PathFinder.find_spec(name, path)
        execute = spec.loader.exec_module

        def execute_and_adapt(module: "Any") -> None:
            execute(module)
            __import__("_whlfactory_cython").install(module)

        spec.loader.exec_module = execute_and_adapt
        return spec


correct_settings()
accept_suffix()
sys.meta_path.insert(0, CythonWatcher)
