name: ci

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  tests:
    runs-on: ubuntu-24.04
    container:
      image: rust:1.95-bookworm
      # The full-disk test mounts a file system.
      options: --privileged
    steps:
      - uses: actions/checkout@v5
      - run: apt-get update && apt-get install --yes python3-pip python3-venv bzip2
      - run: rustup component add clippy rustfmt
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run

  demo:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, windows-2022, macos-15]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/whlfactory
        with:
          path: recipes/demo
          flavour: cpu
          python: 3.11,3.12
      - run: whlfactory verify dist
