#!/usr/bin/env bash
# The interpreters that pyenv lacks.
. "$(dirname "$0")/common.sh"

conda pythons/3.14 'python=3.14.*=*_cp314'
conda pythons/3.13t python=3.13 python-freethreading
conda pythons/pypy3.9 pypy3.9
# The newest PyO3 takes no older free-threaded Python.
conda free-threaded python=3.14 python-freethreading
