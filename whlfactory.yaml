# whlfactory's own wheel: the program, as a script, and the module that makes it a build backend.
build: {backend: cargo, cargo: {bin: whlfactory}, manylinux: 2_17}
stage: [{from: src/cli/whlfactory.py, to: whlfactory.py}]
test: {command: whlfactory --version}
