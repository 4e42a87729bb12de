# Sourced by the set-up scripts, each of which installs the group of tools that it is named after.
# Tools live outside the checkout, so that a new clone finds them warm.
set -euo pipefail
TOOLS=${WHLFACTORY_TEST_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/whlfactory-tests}
SETUP=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
mkdir -p "$TOOLS"

# group NAME...: installs those groups.
group() {
    local name
    for name; do "$SETUP/$name.sh"; done
}

# once NAME COMMAND...: fills $TOOLS/NAME by running COMMAND, unless that same command has filled it before.
once() {
    local name=$1
    shift
    # The harness refuses a tool that is not in this list.
    echo "$name" >>"${WHLFACTORY_TEST_ALLOWED:-/dev/null}"
    if [ -e "$TOOLS/$name" ] && [ "$(cat "$TOOLS/$name.done" 2>/dev/null)" = "$*" ]; then return; fi
    echo "installing $name in $TOOLS" >&2
    rm -rf "${TOOLS:?}/$name" "$TOOLS/$name.done"
    mkdir -p "$(dirname "$TOOLS/$name")"
    ("$@")
    echo "$*" >"$TOOLS/$name.done"
}

make_venv() {
    python3 -m venv "$TOOLS/$1"
    "$TOOLS/$1/bin/pip" install --quiet --only-binary=:all: "${@:2}"
}

# venv NAME REQUIREMENT...: an environment of packages from PyPI.
venv() {
    once "$1" make_venv "$@"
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

# debian_apt SUITE ARCHITECTURE ARGUMENT...: apt-get for that part of Debian, with all its files in the current folder.
debian_apt() {
    local suite=$1 architecture=$2 mirror
    shift 2
    mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -m1 '/debian/$')
    mkdir -p lists/partial archives/partial
    touch status
    for kind in deb deb-src; do
        echo "$kind [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main"
    done >sources.list
    local apt=(apt-get -qq -o Dir::State="$PWD" -o Dir::State::status="$PWD/status" -o Dir::Cache="$PWD"
        -o Dir::Etc::sourcelist="$PWD/sources.list" -o Dir::Etc::sourceparts=- -o APT::Sandbox::User="$(id -un)"
        -o APT::Architecture="$architecture" -o APT::Architectures="$architecture" -o Acquire::Languages=none)
    "${apt[@]}" update
    "${apt[@]}" "$@"
}
