# whlfactory's own wheel: the program, as a script.
build: {backend: cargo, cargo: {bin: whlfactory}}
test: {command: whlfactory --version}
