# Plans a project's matrix, builds and tests each job, verifies the wheels, and gathers them in the artifact `release`.
# PyPI trusts no reusable workflow, so the caller publishes them. See docs/ci.md.
name: wheels

on:
  workflow_call:
    inputs:
      whlfactory-repository:
        description: The repository of whlfactory, as OWNER/NAME.
        type: string
        required: true
      whlfactory-ref:
        description: Its tag or commit.
        type: string
        required: true
      path:
        description: The project's folder or recipe, from the top of its repository.
        type: string
        default: .
      set-up:
        description: A Bash script in the project's repository that installs a job's toolkit. It is given the job's platforms, with commas, and its flavour.
        type: string
        default: ""
      debian-mirror:
        description: Where qemu and other processors' C libraries come from. Only a runner with neither Docker nor Debian needs it.
        type: string
        default: ""
      cibuildwheel:
        description: Whether to apply the project's settings for cibuildwheel.
        type: boolean
        default: false
      sdist:
        description: Whether to make the source distribution too.
        type: boolean
        default: true
      for-pypi:
        description: Whether to check the rules of PyPI, which takes no wheel with a flavour's label.
        type: boolean
        default: true
      cache:
        description: Whether to keep compiled objects between runs with ccache, on Linux. A run for a tag or a release never does.
        type: boolean
        default: false
      complete:
        description: Whether the release must have its optional flavours too.
        type: boolean
        default: true

env:
  PROJECT: project/${{ inputs.path }}
  WHLFACTORY_CIBUILDWHEEL: ${{ inputs.cibuildwheel }}

jobs:
  plan:
    runs-on: ubuntu-24.04
    permissions:
      contents: read
    outputs:
      matrix: ${{ steps.plan.outputs.matrix }}
      tests: ${{ steps.plan.outputs.tests }}
    steps:
      - uses: actions/checkout@v5
        with:
          path: project
          fetch-depth: 0 # versions are often made from tags
          submodules: recursive
          persist-credentials: false
      - uses: actions/checkout@v5
        with:
          repository: ${{ inputs.whlfactory-repository }}
          ref: ${{ inputs.whlfactory-ref }}
          path: whlfactory
          persist-credentials: false
      - uses: ./whlfactory/.github/actions/whlfactory
        with:
          path: ""
      - id: plan
        run: |
          matrix=$(whlfactory plan --format github -- "$PROJECT")
          tests=$(python3 -c 'import json, sys; print(json.dumps([job for job in json.load(sys.stdin)["include"] if job["test_runner"]]))' <<<"$matrix")
          echo "matrix=$matrix" >>"$GITHUB_OUTPUT"
          echo "tests=$tests" >>"$GITHUB_OUTPUT"

  build:
    name: ${{ matrix.name }}
    needs: plan
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    runs-on: ${{ matrix.runner }}
    continue-on-error: ${{ matrix.optional && !inputs.complete }}
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          path: project
          fetch-depth: 0 # versions are often made from tags
          submodules: recursive
          persist-credentials: false
      - uses: actions/checkout@v5
        with:
          repository: ${{ inputs.whlfactory-repository }}
          ref: ${{ inputs.whlfactory-ref }}
          path: whlfactory
          persist-credentials: false
      - if: inputs.set-up != ''
        shell: bash
        env:
          SCRIPT: ${{ inputs.set-up }}
          PLATFORM_NAME: ${{ matrix.platform }}
          FLAVOUR: ${{ matrix.flavour }}
        run: bash "project/$SCRIPT" "$PLATFORM_NAME" "$FLAVOUR"
      - uses: ./whlfactory/.github/actions/whlfactory
        with:
          path: ${{ env.PROJECT }}
          platform: ${{ matrix.platform }}
          flavour: ${{ matrix.flavour }}
          python: ${{ matrix.python }}
          manylinux: ${{ matrix.manylinux }}
          debian-mirror: ${{ inputs.debian-mirror }}
          cache: ${{ inputs.cache && github.ref_type != 'tag' && github.event_name != 'release' && matrix.name || '' }}
          sdist: ${{ inputs.sdist && strategy.job-index == 0 }}
      - uses: actions/upload-artifact@v7
        with:
          name: wheels-${{ matrix.name }}
          path: dist/*
          compression-level: 0
          if-no-files-found: error

  test:
    name: test ${{ matrix.name }}
    needs: [plan, build]
    if: needs.plan.outputs.tests != '[]'
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.tests) }}
    runs-on: ${{ matrix.test_runner }}
    continue-on-error: ${{ matrix.optional && !inputs.complete }}
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          path: project
          fetch-depth: 0 # versions are often made from tags
          submodules: recursive
          persist-credentials: false
      - uses: actions/checkout@v5
        with:
          repository: ${{ inputs.whlfactory-repository }}
          ref: ${{ inputs.whlfactory-ref }}
          path: whlfactory
          persist-credentials: false
      - uses: ./whlfactory/.github/actions/whlfactory
        with:
          path: ""
      - uses: actions/download-artifact@v8
        with:
          name: wheels-${{ matrix.name }}
          path: dist
      - shell: bash
        run: whlfactory test dist --recipe "$PROJECT"

  verify:
    needs: [build, test]
    if: ${{ !failure() && !cancelled() }} # `test` is skipped where no flavour has a test runner
    runs-on: ubuntu-24.04
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          path: project
          fetch-depth: 0 # versions are often made from tags
          submodules: recursive
          persist-credentials: false
      - uses: actions/checkout@v5
        with:
          repository: ${{ inputs.whlfactory-repository }}
          ref: ${{ inputs.whlfactory-ref }}
          path: whlfactory
          persist-credentials: false
      - uses: ./whlfactory/.github/actions/whlfactory
        with:
          path: ""
      - uses: actions/download-artifact@v8
        with:
          pattern: wheels-*
          merge-multiple: true
          path: dist
      - env:
          FOR_PYPI: ${{ inputs.for-pypi }}
        run: |
          options=(--recipe "$PROJECT")
          if [ "$FOR_PYPI" = true ]; then options+=(--for pypi); fi
          whlfactory verify dist "${options[@]}"
      - uses: actions/upload-artifact@v7
        with:
          name: release
          path: dist/*
          compression-level: 0
