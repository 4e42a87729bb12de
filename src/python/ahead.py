"""Has setuptools fill the machine. Left alone, it compiles one file after another.

Its code still runs as it is written, in order. But first a forked process rehearses it, and reports the
compile commands. Those start at once, ahead of the real pass, which then finds them done.
"""

import functools
import json
import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Callable, Dict, List, Optional, Tuple

LAUNCHER = "whlfactory-launcher"
Command = Tuple[str, ...]

# In a rehearsal, the commands so far.
rehearsed: Optional[List[Command]] = None
# In the real pass that follows one, the commands that are under way.
started: Optional[Dict[Command, Any]] = None


def is_stock(owner: Any, *methods: str) -> bool:
    """Whether the project has left these methods alone."""
    homes = [
        getattr(getattr(owner, name), "__module__", None) or "" for name in methods if hasattr(owner, name)
    ]
    return all(home.startswith(("distutils.", "setuptools.", "Cython.Distutils.")) for home in homes)


def rehearse(work: Callable[[], Any]) -> List[Command]:
    global rehearsed
    reader, writer = os.pipe()
    child = os.fork()
    if child == 0:
        rehearsed = []
        try:
            for stream in (1, 2):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
            # A rehearsal ends where the project's own code would start a program.
            setattr(subprocess, "Popen", None)  # noqa: B010
            work()
        finally:
            with os.fdopen(writer, "w") as report:
                json.dump(rehearsed, report)
            os._exit(0)
    os.close(writer)
    with os.fdopen(reader) as report:
        text = report.read()
    os.waitpid(child, 0)
    return [tuple(command) for command in json.loads(text or "[]")]


def run(command: Command, for_real: bool) -> Optional[str]:
    """Returns what it printed, or None if it failed."""
    variables = dict(os.environ, **({} if for_real else {"WHLFACTORY_AHEAD": "1"}))
    command = (LAUNCHER,) + command if os.path.isabs(command[0]) or not for_real else command
    done = subprocess.run(command, env=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    return done.stdout.decode(errors="replace") if done.returncode == 0 else None


def ahead_of(work: Callable[[], Any], compiler: Any) -> Any:
    global started
    if (
        rehearsed is not None
        or started is not None
        or threading.current_thread() is not threading.main_thread()
    ):
        return work()
    # A project's own code may write a header before each compile. Then a command only fills the
    # launcher's store, and the real one gets its object if the text is still the same.
    is_plain = is_stock(compiler, "compile", "_compile", "call", "spawn")
    commands = rehearse(work)
    # One more than there are jobs, so that a command is always waiting for the next.
    with ThreadPoolExecutor(int(os.environ["MAX_JOBS"]) + 1) as pool:
        started, futures, objects = {}, [], set()
        for command in commands:
            # Two extensions that list one source write one object file.
            output = command[command.index("-o") + 1]
            for_real = is_plain and output not in objects
            objects.add(output)
            futures.append(pool.submit(run, command, for_real))
            if for_real:
                started[command] = futures[-1]
        try:
            return work()
        finally:
            started = None
            for future in futures:
                future.cancel()


def wrap(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    original = getattr(owner, name)
    setattr(owner, name, functools.wraps(original)(lambda *args, **keys: wrapper(original, *args, **keys)))


def call(original: Any, self: Any, cmd: List[Any], **keys: Any) -> None:
    command = tuple(map(os.fsdecode, cmd))
    if rehearsed is not None:
        if "-c" in command and "-o" in command[:-1] and keys.get("env") is None:
            rehearsed.append(command)
        return
    future = started.pop(command, None) if started else None
    said = future.result() if future else None
    if said is not None:
        print(ascii(" ".join(command))[1:-1], flush=True)
        sys.stdout.buffer.write(said.encode())
    else:
        # A program that is named by its path would pass the shims by.
        is_direct = os.path.isabs(command[0]) and "-o" in command and keys.get("env") is None
        original(self, [LAUNCHER] * is_direct + list(cmd), **keys)


def compile_files(original: Any, self: Any, sources: List[str], *args: Any, **keys: Any) -> Any:
    work = functools.partial(original, self, sources, *args, **keys)
    return ahead_of(work, self) if len(sources) > 1 else work()


def build_extensions(original: Any, self: Any) -> Any:
    work = functools.partial(original, self)
    sources = [str(source) for extension in self.extensions for source in extension.sources]
    # Cython and SWIG write sources as each extension's turn comes.
    is_written = not any(source.endswith((".pyx", ".py", ".i")) for source in sources)
    is_plain = is_stock(self, "build_extension", "swig_sources") and is_stock(self.compiler, "compile")
    return ahead_of(work, self.compiler) if is_plain and is_written and len(sources) > 1 else work()


def install() -> None:
    if not shutil.which(LAUNCHER):
        return
    # setuptools brings its own distutils, so it comes first.
    __import__("setuptools")
    compiler = __import__("distutils.ccompiler").ccompiler.CCompiler
    builder = __import__("distutils.command.build_ext").command.build_ext.build_ext
    wrap(compiler, "call" if hasattr(compiler, "call") else "spawn", call)
    wrap(compiler, "compile", compile_files)
    wrap(builder, "_build_extensions_serial", build_extensions)
