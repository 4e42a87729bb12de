"""Has setuptools fill the machine. Left alone, it compiles one file after another.

Its code still runs as it is written, in order. But first a forked process rehearses it, up to the first
thing that would leave a trace, and reports the commands. The compiles start at once, and the real pass finds
them done. A rehearsal is only ever a short cut: whatever it has not reported, the real pass runs in its turn.
"""

import contextlib
import functools
import json
import os
import re
import select
import shutil
import signal
import subprocess
import sys
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Callable, Dict, List, NoReturn, Optional

LAUNCHER = shutil.which("whlfactory-launcher") or ""
# The audit events that leave no trace.
HARMLESS = re.compile(
    r"import|exec$|compile|os\.(listdir|scandir|walk)|(glob|pathlib|object|sys|builtins|marshal|code|function)\."
)
SOURCE = re.compile(r"\.(c|cc|cpp|cxx|c\+\+|C|m|mm|cu|S)$")
# The seconds that a rehearsal may take. It runs no program, so even thousands of files need less than one.
PATIENCE = 10.0
Command = List[str]


class Rehearsal:
    """In the forked process: takes the commands in place of running them."""

    def __init__(self, report: int) -> None:
        self.report = report

    def take(self, command: Command, caller: str) -> None:
        # Any other program may write what a later compile reads.
        if not object_of(command) and caller not in ("link", "create_static_lib"):
            self.end()
        line = json.dumps(command).encode() + b"\n"
        while line:
            line = line[os.write(self.report, line) :]

    def audit(self, event: str, details: Any) -> None:
        if event == "open":
            is_harmless = not details[2] & (os.O_WRONLY | os.O_RDWR | os.O_CREAT)
        elif event == "os.mkdir":
            # Only setuptools may make folders: the project might take one for a sign that some work is done.
            modules = (
                frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(sys._getframe(1))
            )
            is_harmless = "distutils" in next(it for it in modules if not it.startswith(("os", "pathlib")))
        else:
            is_harmless = bool(HARMLESS.match(event))
        if not is_harmless:
            self.end()

    def end(self) -> NoReturn:
        os._exit(0)


class Lead:
    """In the real pass: runs the rehearsed compiles before they are asked for."""

    def __init__(self, commands: List[Command]) -> None:
        self.commands = commands
        self.next = 0
        self.started: Dict[int, Any] = {}
        # One more than there are jobs, so that a command is always waiting for the next.
        self.pool = ThreadPoolExecutor(int(os.environ.get("MAX_JOBS", "1")) + 1)
        self.start(len(commands))

    def start(self, end: int) -> None:
        """Two extensions that list one source write one object file, so the second must wait."""
        objects = set()
        for at in range(self.next, end):
            path = object_of(self.commands[at])
            if path and path not in objects and at not in self.started:
                self.started[at] = self.pool.submit(capture, self.commands[at])
            objects.add(path)

    def result(self, command: Command) -> Optional[bytes]:
        """What the command printed, if it has run and succeeded."""
        if self.commands[self.next : self.next + 1] != [command]:
            self.stop()
            return None
        if object_of(command) and self.next not in self.started:
            links = (at for at in range(self.next, len(self.commands)) if not object_of(self.commands[at]))
            self.start(next(links, len(self.commands)))
        future = self.started.pop(self.next, None)
        self.next += 1
        return future.result() if future else None

    def stop(self) -> None:
        for future in self.started.values():
            future.cancel()
        self.pool.shutdown()
        self.commands = []


rehearsal: Optional[Rehearsal] = None
lead: Optional[Lead] = None
has_stalled = False


def object_of(command: Command) -> Optional[str]:
    """The file that it writes, if it is a compile."""
    if "-c" not in command or "-o" not in command[:-1] or not any(map(SOURCE.search, command)):
        return None
    return os.path.realpath(command[command.index("-o") + 1])


def through_launcher(command: Command) -> Command:
    """A compiler that is named by its path would pass the shims by, and so would one on another PATH."""
    is_compiler = re.search(r"cc|\+\+|clang", os.path.basename(command[0])) and "cache" not in command[0]
    is_shim = os.path.dirname(shutil.which(command[0]) or LAUNCHER) == os.path.dirname(LAUNCHER)
    return [LAUNCHER, *command] if is_compiler and not is_shim else command


def capture(command: Command) -> Optional[bytes]:
    with contextlib.suppress(OSError):
        done = subprocess.run(through_launcher(command), stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        return None if done.returncode else done.stdout
    return None


def disconnect_files(kept: int) -> None:
    """A fork shares its open files with the real pass, and no audit event tells of a read or a write."""
    nothing = os.open(os.devnull, os.O_RDWR)
    for descriptor in map(int, os.listdir("/dev/fd")):
        if descriptor not in (kept, nothing):
            os.dup2(nothing, descriptor)


def read_report(reader: int) -> List[Command]:
    """The commands that come before the rehearsal ends, or before its time is up."""
    global has_stalled
    deadline = time.monotonic() + PATIENCE
    waiting = select.poll()
    waiting.register(reader, select.POLLIN)
    report = bytearray()
    while True:
        seconds_left = deadline - time.monotonic()
        if seconds_left <= 0 or not waiting.poll(seconds_left * 1000):
            has_stalled = True
            break
        chunk = os.read(reader, 1 << 16)
        if not chunk:
            break
        report += chunk
    whole_lines = report.split(b"\n")[:-1]
    return [json.loads(line.decode()) for line in whole_lines]


def rehearse(work: Callable[[], Any]) -> List[Command]:
    global rehearsal
    reader, writer = os.pipe()
    child = os.fork()
    if child == 0:
        rehearsal = Rehearsal(writer)
        try:
            disconnect_files(kept=writer)
            sys.dont_write_bytecode = True
            getattr(sys, "addaudithook", id)(rehearsal.audit)
            work()
        finally:
            rehearsal.end()
    os.close(writer)
    try:
        return read_report(reader)
    finally:
        os.close(reader)
        # A project that ignores SIGCHLD has its children collected for it.
        with contextlib.suppress(ProcessLookupError, ChildProcessError):
            if os.waitpid(child, os.WNOHANG)[0] == 0:
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)


def is_stock(owner: Any, *methods: str) -> bool:
    """Whether the project has left these methods alone."""
    homes = [getattr(getattr(owner, name), "__module__", "") for name in methods if hasattr(owner, name)]
    return all(str(home).startswith(("distutils.", "setuptools.", "Cython.Distutils.")) for home in homes)


def can_rehearse(is_plain: bool) -> bool:
    """`is_plain` says that the work is all setuptools' own code."""
    if has_stalled or threading.current_thread() is not threading.main_thread():
        return False
    if is_plain:
        return True
    # Before 3.8 there is no telling what leaves a trace. And a fork has no other threads, so the project's
    # code would wait in vain for one of them.
    return hasattr(sys, "addaudithook") and threading.active_count() == 1


def ahead_of(work: Callable[[], Any], is_plain: bool) -> Any:
    global lead
    is_rehearsed = lead and lead.commands[lead.next :]
    if rehearsal or is_rehearsed:
        return work()
    if lead and threading.current_thread() is threading.main_thread():
        lead.stop()
    if not can_rehearse(is_plain):
        return work()
    own = lead = Lead(rehearse(work))
    try:
        return work()
    finally:
        own.stop()


def call(original: Any, self: Any, cmd: List[Any], **keys: Any) -> None:
    command, is_usual = list(map(os.fsdecode, cmd)), not any(keys.values())
    if rehearsal:
        # The frames between are those of `wrap`.
        return rehearsal.take(command, sys._getframe(2).f_code.co_name) if is_usual else rehearsal.end()
    said = lead.result(command) if lead else None
    if said is None:
        original(self, through_launcher(command), **keys)
    else:
        os.write(2, os.fsencode(" ".join(command)) + b"\n" + said)


def compile_files(original: Any, self: Any, sources: List[str], *args: Any, **keys: Any) -> Any:
    work = functools.partial(original, self, sources, *args, **keys)
    return ahead_of(work, is_stock(self, "_compile", "call", "spawn")) if len(sources) > 1 else work()


def build_extensions(original: Any, self: Any) -> Any:
    work = functools.partial(original, self)
    # Cython and SWIG write sources in each extension's turn. pybind11's `compile` has threads of its own.
    sources = [str(source) for extension in self.extensions for source in extension.sources]
    if len(sources) < 2 or not all(map(SOURCE.search, sources)) or not is_stock(self.compiler, "compile"):
        return work()
    return ahead_of(
        work, is_stock(self, "build_extension") and is_stock(self.compiler, "_compile", "call", "spawn")
    )


def wrap(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    original = getattr(owner, name)
    setattr(owner, name, functools.wraps(original)(lambda *args, **keys: wrapper(original, *args, **keys)))


def install() -> None:
    if not LAUNCHER:
        return
    # setuptools brings its own distutils, so it comes first.
    __import__("setuptools")
    compiler = __import__("distutils.ccompiler").ccompiler.CCompiler
    builder = __import__("distutils.command.build_ext").command.build_ext.build_ext
    wrap(compiler, "call" if hasattr(compiler, "call") else "spawn", call)
    wrap(compiler, "compile", compile_files)
    wrap(builder, "_build_extensions_serial", build_extensions)
