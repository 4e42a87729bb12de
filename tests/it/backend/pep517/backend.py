"""A small build backend. It runs the project's steps.py, and packs what that leaves in `out`."""

import os
import subprocess
import sys
import sysconfig
import zipfile

MINOR = sys.version_info[1]
SUFFIX = sysconfig.get_config_var("EXT_SUFFIX")


def sh(command):
    """Returns what the command printed."""
    done = subprocess.run(command, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    print(done.stdout.decode())
    done.check_returncode()
    return done.stdout.decode().strip()


def write(path, text):
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    with open(path, "w") as file:
        file.write(str(text))


def module(flags="", more=""):
    """Builds tests/sample, with these flags for its core."""
    write("out/sample/__init__.py", open("src/sample/__init__.py").read())
    for name in ("first", "second"):
        sh(f"${{CC:-cc}} -fPIC -g {flags} -c core/{name}.c -o {name}.o")
    sh(f"${{CC:-cc}} -fPIC -Icore -I{sysconfig.get_path('include')} -c binding/module.c")
    sh(f"${{CC:-cc}} -shared first.o second.o module.o -o out/sample/_native{SUFFIX} {more}")


# Like some real backends, it has no defaults for what pip always passes.
def get_requires_for_build_wheel(settings):
    return [settings["needs"]] if settings and "needs" in settings else []


def build_wheel(folder, settings, metadata_folder):
    tag = f"cp3{MINOR}-cp3{MINOR}-linux_x86_64"
    facts = dict(globals(), settings=settings, version="1.0", tag=tag, metadata="")
    exec(open("steps.py").read(), facts)
    stem = "sample-" + facts["version"]
    head = f"Metadata-Version: 2.1\nName: sample\nVersion: {facts['version']}\n"
    write(f"out/{stem}.dist-info/METADATA", head + facts["metadata"])
    write(f"out/{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\n")
    name = f"{stem}-{facts['tag']}.whl"
    with zipfile.ZipFile(os.path.join(folder, name), "w") as wheel:
        for parent, _, files in os.walk("out"):
            for path in (os.path.join(parent, file) for file in files):
                wheel.write(path, os.path.relpath(path, "out"))
    return name
