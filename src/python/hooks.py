"""Calls one PEP 517 hook in the current folder, as pip does: QUESTION FOLDER REQUEST.

REQUEST is JSON. The answer goes to the file FOLDER/QUESTION, since backends print freely.
"""

import functools
import gc
import importlib
import importlib.machinery
import importlib.util
import json
import os
import posixpath
import sys
import tempfile
import threading
from typing import Any, Dict, List


def keep_bytecode_of_requirements() -> None:
    """The next hook then starts faster. Bytecode in the project could get into the wheel."""
    loader: Any = importlib.machinery.SourceFileLoader
    write = loader.set_data

    def write_in_environment(self: Any, path: str, *rest: Any, **keys: Any) -> None:
        if path.startswith(sys.prefix):
            write(self, path, *rest, **keys)

    loader.set_data, sys.dont_write_bytecode = write_in_environment, False


def load(reference: str, backend_path: List[str]) -> Any:
    sys.path[:0] = map(os.path.abspath, backend_path)
    module, _, attributes = reference.partition(":")
    # An import makes many objects and hardly any garbage. Looking for it takes a third of the time.
    gc.disable()
    backend = importlib.import_module(module)
    if hasattr(gc, "freeze"):
        gc.freeze()
    gc.enable()
    for attribute in attributes.replace(".", " ").split():
        backend = getattr(backend, attribute)
    return backend


def divert_egg_info(folder: str) -> None:
    """setuptools would write an .egg-info folder into the source just to list its requirements."""
    command: Any = importlib.import_module("setuptools.command.egg_info").egg_info
    finalize = command.finalize_options

    def finalize_elsewhere(self: Any) -> None:
        self.egg_base = folder
        finalize(self)

    command.finalize_options = finalize_elsewhere


def requires(backend: Any, folder: str, settings: Any, product: str = "wheel") -> str:
    if "setuptools" in sys.modules:
        divert_egg_info(tempfile.mkdtemp(dir=folder))
    hook = getattr(backend, "get_requires_for_build_" + product, None)
    return "\n".join(hook(settings) if hook else [])


def unhide_metadata_hook(folder: str) -> None:
    """scikit-build-core hides the hook if the pyproject.toml that it sees at import has `if.failed`.

    Such an override never applies in whlfactory's own builds, so the hook's answer is right.
    """
    if not importlib.util.find_spec("scikit_build_core"):
        return
    project = os.getcwd()
    os.chdir(tempfile.mkdtemp(dir=folder))
    open("pyproject.toml", "w").close()
    importlib.import_module("scikit_build_core.build")
    os.chdir(project)


def declared_files(distribution: Any) -> Dict[str, str]:
    """The files that setuptools would install outside the packages, by their places."""
    folders = [("scripts", distribution.scripts or []), ("headers", distribution.headers or [])]
    for item in distribution.data_files or []:
        target, files = ("", [item]) if isinstance(item, str) else item
        # A wheel has no place for an absolute path, and setuptools puts such a file beside the packages.
        folders.append(("platlib" + target if target.startswith("/") else "data/" + target, files))
    return {
        posixpath.normpath(target + "/" + os.path.basename(file)): os.path.abspath(file)
        for target, files in folders
        for file in files
    }


def record_declared_files(folder: str) -> None:
    owner: Any = importlib.import_module("setuptools.dist").Distribution
    run_commands = owner.run_commands

    def record_and_run(self: Any) -> None:
        with open(os.path.join(folder, "declared.json"), "w", encoding="utf-8") as file:
            json.dump(declared_files(self), file)
        run_commands(self)

    owner.run_commands = record_and_run


def metadata(backend: Any, folder: str, settings: Any) -> str:
    hook = "prepare_metadata_for_build_wheel"
    # A project's backend may pass on only some of scikit-build-core's hooks.
    core = sys.modules.get("scikit_build_core.build")
    if core and not hasattr(backend, hook) and backend.build_wheel is core.build_wheel:
        backend = core
    if not hasattr(backend, hook):
        sys.exit(f"it has no {hook} hook, so only a whole build would tell")
    if "setuptools" in sys.modules:
        record_declared_files(folder)
    return str(getattr(backend, hook)(folder, settings))


def run_beside(name: str) -> Any:
    """Loads another script of ours, without putting its folder on the project's path."""
    file = os.path.join(os.path.dirname(__file__), name + ".py")
    spec: Any = importlib.util.spec_from_file_location("whlfactory_" + name, file)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def watch_extensions(outcomes: Dict[str, bool]) -> None:
    """Notes whether each declared extension was built. Many projects go on after a failure."""

    def is_for_wheel(distribution: Any) -> bool:
        """A trial of the compiler may be an extension too, even in a distribution of its own."""
        return "bdist_wheel" in (distribution.script_args or [])

    def watch(command: Any, declared: str) -> None:
        build = command.build_extension

        @functools.wraps(build)
        def build_and_note(self: Any, extension: Any, *rest: Any, **keys: Any) -> Any:
            is_declared = extension in (getattr(self.distribution, declared, None) or [])
            notes = outcomes if is_for_wheel(self.distribution) and is_declared else {}
            notes[extension.name] = False
            result = build(self, extension, *rest, **keys)
            notes[extension.name] = True
            return result

        command.build_extension = build_and_note

    # setuptools brings its own distutils, so it comes first.
    owner: Any = importlib.import_module("setuptools").Distribution
    run_commands = owner.run_commands

    def run_and_note(self: Any) -> None:
        """A project with a `build_extension` of its own may catch the failure, and call `setup` again."""
        try:
            run_commands(self)
        except BaseException:
            if is_for_wheel(self):
                for extension in self.ext_modules or []:
                    outcomes.setdefault(extension.name, False)
            raise

    owner.run_commands = run_and_note
    watch(importlib.import_module("distutils.command.build_ext").build_ext, "ext_modules")
    if importlib.util.find_spec("setuptools_rust"):
        watch(importlib.import_module("setuptools_rust.build").build_rust, "rust_extensions")


def wheel(backend: Any, folder: str, settings: Any) -> str:
    # A backend may import setuptools only when it needs it.
    may_use_setuptools = os.path.exists("setup.py") and importlib.util.find_spec("setuptools")
    if "setuptools" not in sys.modules and not may_use_setuptools:
        return str(backend.build_wheel(folder, settings, None))
    outcomes: Dict[str, bool] = {}
    watch_extensions(outcomes)
    run_beside("ahead").install()
    name = str(backend.build_wheel(folder, settings, None))
    built = [extension for extension in outcomes if outcomes[extension]]
    failed = [extension for extension in outcomes if not outcomes[extension]]
    with open(os.path.join(folder, "extensions.json"), "w", encoding="utf-8") as file:
        json.dump({"built": built, "failed": failed}, file)
    return name


def sdist_requires(backend: Any, folder: str, settings: Any) -> str:
    return requires(backend, folder, settings, "sdist")


def sdist(backend: Any, folder: str, settings: Any) -> str:
    return str(backend.build_sdist(folder, settings))


def answer(question: str, backend: Any, folder: str, settings: Any) -> None:
    ask: Any = {it.__name__: it for it in (requires, metadata, wheel, sdist_requires, sdist)}[question]
    text = ask(backend, folder, settings)
    with open(os.path.join(folder, question), "w", encoding="utf-8") as file:
        file.write(text)


def can_answer_twice(request: Any) -> bool:
    """Whether a fork is as good as a new process. setuptools reads nothing of the project on import."""
    is_setuptools = request["backend"].startswith("setuptools.") and not request["path"]
    return is_setuptools and sys.platform == "linux" and threading.active_count() == 1


def answer_twice(backend: Any, folder: str, settings: Any, signal: str) -> None:
    """Lists the requirements in a fork. If there are none, prints `signal` and builds the wheel."""
    child = os.fork()
    if child == 0:
        return answer("requires", backend, folder, settings)
    if os.waitpid(child, 0)[1] != 0:
        sys.exit(1)
    if os.path.getsize(os.path.join(folder, "requires")) == 0:
        print("\n" + signal, flush=True)
        # setup.py may have written modules.
        importlib.invalidate_caches()
        answer("wheel", backend, folder, settings)


def main(question: str, folder: str, text: str) -> None:
    keep_bytecode_of_requirements()
    request = json.loads(text)
    settings = {key: each[0] if len(each) == 1 else each for key, each in request["settings"].items()}
    if question == "metadata":
        unhide_metadata_hook(folder)
    backend = load(request["backend"], request["path"])
    if request["going_on"] and can_answer_twice(request):
        answer_twice(backend, folder, settings or None, request["going_on"])
    else:
        answer(question, backend, folder, settings or None)


if __name__ == "__main__":
    main(*sys.argv[1:])
