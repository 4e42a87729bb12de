# Sourced by the set-up scripts. Tools live outside the checkout, so that a new clone finds them warm.
set -euo pipefail
TOOLS=${WHLFACTORY_TEST_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/whlfactory-tests}
mkdir -p "$TOOLS"

# once NAME COMMAND...: fills $TOOLS/NAME by running COMMAND, unless that same command has filled it before.
once() {
    local name=$1
    shift
    if [ -e "$TOOLS/$name" ] && [ "$(cat "$TOOLS/$name.done" 2>/dev/null)" = "$*" ]; then return; fi
    echo "installing $name in $TOOLS" >&2
    rm -rf "${TOOLS:?}/$name" "$TOOLS/$name.done"
    "$@"
    echo "$*" >"$TOOLS/$name.done"
}

# conda NAME SPEC...: an environment of conda-forge packages.
conda() {
    local name=$1
    shift
    once "$name" micromamba create --quiet --yes --prefix "$TOOLS/$name" --channel conda-forge "$@"
}

# debian PACKAGE...: installs those that are absent.
debian() {
    if dpkg --status "$@" >/dev/null 2>&1; then return; fi
    local sudo=
    [ "$(id -u)" = 0 ] || sudo=sudo
    $sudo apt-get update --quiet
    $sudo apt-get install --quiet --yes --no-install-recommends "$@"
}
