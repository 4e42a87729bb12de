# whlfactory recipes/rust --python 3.11,3.12 --cpu-only

build:
  backend: cargo
  module: horner._native
  cargo:
    exclusive: [[cuda, hip]]
    requires: {single: [cuda | hip]}
    variables: {KERNEL_COMPILER: compiler, KERNEL_FLAGS: flags, KERNEL_LIBRARIES: libraries}

guard:
  core: ["core/**"]

flavours:
  cpu:
  cuda:
    gpu: {toolkit: cuda, archs: [75, 80, 90a]}
    build: {features: [cuda]}
  cuda-single:
    gpu: {toolkit: cuda, archs: [75, 80, 90a], fast-math: true}
    build: {features: [cuda, single]}
  hip:
    optional: true
    gpu: {toolkit: hip, archs: [gfx906, gfx90a]}
    build: {features: [hip]}

test:
  command: python -m unittest discover -s ${source}/tests
