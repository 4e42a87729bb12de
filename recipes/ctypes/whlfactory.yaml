# whlfactory recipes/ctypes --python 3.8,3.12 --cpu-only --with formula

build:
  backend: sources
  define: {SERIES_UNROLL: 4}
  generate:
    - {command: "python ${source}/tools/coefficients.py 24", inputs: []}
  third-party:
    rpn: {path: third_party/rpn, package: Rpn}
  targets:
    - library: series/bin/core
      sources: [native/core.cpp, "native/*.cu"]
      cxx-standard: 17
    - library: series/bin/formula
      optional: off
      sources: [native/formula.cpp]
      third-party: [rpn]
      link: [core, "Rpn::rpn"]

guard:
  core: [native]

flavours:
  cpu:
  cuda:
    gpu: {toolkit: cuda, archs: [75, 80, 90], fast-math: true, quick: {SERIES_UNROLL: 1}}

test:
  command: python -m unittest discover -s ${source}/tests
