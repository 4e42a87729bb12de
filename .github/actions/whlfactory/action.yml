name: whlfactory
description: Installs whlfactory, and builds a project's wheels with it.

inputs:
  path:
    description: The project's folder, a recipe or an sdist. Empty only installs whlfactory.
    default: .
  platform:
    description: A list with commas, such as win_amd64 or linux. Empty is the runner's own.
    default: ""
  flavour:
    description: A list with commas. Empty is all.
    default: ""
  python:
    description: A list with commas. Empty is the recipe's.
    default: ""
  manylinux:
    description: Such as 2_28, to build for old Linux systems. Empty is the project's own choice.
    default: ""
  debian-mirror:
    description: Where qemu and other processors' C libraries come from. Empty is the mirror that Debian's Docker image names.
    default: ""
  sdist:
    description: Whether to make the source distribution too.
    default: "false"
  cache:
    description: A name under which compiled objects are kept between runs, on Linux. Empty keeps none, as a release should.
    default: ""
  out-dir:
    description: Where the wheels go.
    default: dist

outputs:
  wheels:
    description: The paths of the wheels and of the sdist, one a line.
    value: ${{ steps.build.outputs.wheels }}

runs:
  using: composite
  steps:
    - name: Install whlfactory
      shell: bash
      run: |
        if ! command -v whlfactory >/dev/null; then
          rustup toolchain install stable --profile minimal --no-self-update
          cargo +stable install --locked --path "$GITHUB_ACTION_PATH/../../.."
        fi

    - name: Restore compiled objects
      if: inputs.cache != ''
      uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/whlfactory-ccache
        key: whlfactory-${{ inputs.cache }}-at-${{ github.sha }}
        restore-keys: whlfactory-${{ inputs.cache }}-at-

    # Inputs reach the shell as variables, so that they stay text.
    - name: Build the wheels
      id: build
      if: inputs.path != ''
      shell: bash
      env:
        PROJECT: ${{ inputs.path }}
        PLATFORM_NAME: ${{ inputs.platform }}
        FLAVOURS: ${{ inputs.flavour }}
        PYTHONS: ${{ inputs.python }}
        GLIBC: ${{ inputs.manylinux }}
        MIRROR: ${{ inputs.debian-mirror }}
        SDIST: ${{ inputs.sdist }}
        CACHE: ${{ inputs.cache }}
        WHEEL_FOLDER: ${{ inputs.out-dir }}
      run: |
        # GitHub's runners have Ubuntu, whose apt sources name no mirror of Debian.
        MIRROR=${MIRROR:-${WHLFACTORY_DEBIAN_MIRROR:-}}
        portable='(^|,)(linux|(many|musl)linux_[^,]+)(,|$)'
        if [[ -z $MIRROR && $PLATFORM_NAME =~ $portable && $PLATFORM_NAME != manylinux_x86_64 ]] && command -v docker >/dev/null; then
          MIRROR=$(docker run --rm debian:stable-slim awk '/^URIs:/ {print $2; exit}' /etc/apt/sources.list.d/debian.sources) || true
        fi
        if [ -n "$MIRROR" ]; then export WHLFACTORY_DEBIAN_MIRROR=$MIRROR; fi
        options=("--out-dir=$WHEEL_FOLDER")
        if [ -n "$PLATFORM_NAME" ]; then options+=("--platform=$PLATFORM_NAME"); fi
        if [ -n "$FLAVOURS" ]; then options+=("--flavour=$FLAVOURS"); fi
        if [ -n "$PYTHONS" ]; then options+=("--python=$PYTHONS"); fi
        if [ -n "$GLIBC" ]; then options+=("--manylinux=$GLIBC"); fi
        if [ "$SDIST" = true ]; then options+=(--sdist); fi
        if [ -n "$CACHE" ] && [ "$RUNNER_OS" = Linux ]; then
          command -v ccache >/dev/null || { sudo apt-get update && sudo apt-get install --yes ccache; }
          export CCACHE_DIR="$RUNNER_TEMP/whlfactory-ccache"
          options+=(--launcher=ccache)
        fi
        wheels=$(whlfactory "${options[@]}" -- "$PROJECT")
        printf 'wheels<<END\n%s\nEND\n' "$wheels" >>"$GITHUB_OUTPUT"
