#!/bin/sh
# setup.sh GROUP...: installs what is missing for the groups, and says so first. They are build, arm, demo, test,
# pytorch, cuda, fuzz, lint, models and nncf.
# System packages are listed in apt-packages.txt. Python's are pyproject.toml's groups, and go into .venv.
set -eu
cd "$(dirname "$0")/.."

is_installed() {
    for package in $(echo "$1" | tr '|' ' '); do
        dpkg-query --show --showformat '${Status}\n' "$package" 2>/dev/null | grep -q 'ok installed' && return
    done
    return 1
}

install_system_packages() {
    command -v apt-get >/dev/null || return 0 # elsewhere, CMake names what is missing
    missing=
    for group; do
        for wanted in $(sed -n "s/^$group  *//p" scripts/apt-packages.txt); do
            is_installed "$wanted" || missing="$missing $wanted"
        done
    done
    [ -n "$missing" ] || return 0
    sudo=
    [ "$(id -u)" = 0 ] || sudo=sudo
    echo "Installing with ${sudo:+sudo }apt-get:$missing"
    $sudo apt-get update -qq || true # one broken source need not stop the others
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get satisfy -qq --no-install-recommends $missing >/dev/null ||
        echo "Could not install them. Going on, in case they are here by other means." >&2
}

install_python_group() {
    stamp=.venv/installed-$1
    ! cmp -s pyproject.toml "$stamp" || return 0
    echo "Installing the Python packages for '$1' into .venv"
    [ -x .venv/bin/pip ] || python3 -m venv .venv
    .venv/bin/python -m pip install --quiet 'pip>=25.1' # for --group
    .venv/bin/python -m pip install --quiet --no-compile --group "$1"
    cp pyproject.toml "$stamp"
}

install_system_packages "$@"
for group; do
    [ "$group" = build ] || [ "$group" = arm ] || [ "$group" = fuzz ] || install_python_group "$group"
done
