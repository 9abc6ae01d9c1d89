# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash disable=SC2034 # the variables are for our callers
#
# What all build scripts share: where things are, and how the cache is filled.
set -euo pipefail
shopt -s inherit_errexit nullglob

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
scripts=$root/scripts
build=$root/build
cache=${XDG_CACHE_HOME:-$HOME/.cache}/vpmu

# The packages that we install are for the system's Python, not for a pyenv's.
PATH=/usr/bin:$PATH:/usr/sbin

say() {
    printf 'vpmu: %s\n' "$*" >&2
}

die() {
    say "$@"
    exit 1
}

# Print the comment that opens the running script.
usage() {
    sed -n '4,/^[^#]/s/^# \?//p' "$0"
    exit "$1"
}

# A short name for whatever is on stdin.
digest() {
    sha256sum | cut -c1-16
}

# link TARGET NAME
link() {
    [[ $(readlink "$2") != "$1" ]] || return 0
    mkdir -p "${2%/*}"
    ln -sfT "$1" "$2"
}

# pristine qemu|linux|meson: where configure put it.
pristine() {
    realpath -qe "$build/source/$1" || die "$1 is missing: run ./configure"
}

# system_mirror LABEL: the address from which this system gets that archive.
system_mirror() {
    # shellcheck disable=SC2016 # apt expands it
    apt-get indextargets --format '$(REPO_URI)' "Label: $1" | sed -n 1p
}

debian_mirror() {
    grep . "$build/mirror" || system_mirror Debian | grep . ||
        die "apt knows no Debian mirror:" \
            "run apt-get update, or ./configure --mirror URL"
}

# cached DIR COMMAND...
#
# Unless DIR exists, run COMMAND in an empty directory that then becomes DIR.
# So DIR is whole or absent, however the build is interrupted, and of two
# checkouts that want it, one waits for the other.
cached() {
    local dir=$1
    shift
    [[ ! -d $dir ]] || return 0
    mkdir -p "${dir%/*}"
    (
        flock -n 9 || { say "waiting for another build of $dir"; flock 9; }
        [[ ! -d $dir ]] || exit 0
        rm -rf "$dir.partial"
        mkdir "$dir.partial"
        cd "$dir.partial"
        "$@"
        mv "$dir.partial" "$dir"
    ) 9>"$dir.lock"
}

# hermetic TREE [NAME=VALUE...] COMMAND...
#
# Run a step of TREE's build. The caller's environment is not part of any cache
# key, so it stays out; and ccache is told to ignore where TREE is.
hermetic() {
    env -i PATH=/usr/bin:/bin:/usr/sbin:/sbin LANG=C.UTF-8 \
        TERM="${TERM:-dumb}" TMPDIR="${TMPDIR:-/tmp}" PYTHONDONTWRITEBYTECODE=1 \
        CCACHE_DIR="$cache/ccache" CCACHE_DEPEND=1 CCACHE_NOHASHDIR=1 \
        CCACHE_BASEDIR="$1" "${@:2}"
}

# progress LOG COMMAND...
#
# Keep COMMAND's output in LOG and show a running line of it, or every
# hundredth line where there is no terminal. Its stderr is left alone.
progress() {
    local log=$1 line n=0
    shift
    "$@" | tee "$log" | {
        while IFS= read -r line; do
            n=$((n + 1))
            if [[ -t 1 ]]; then
                printf '\r[%d] %.70s\e[K' "$n" "$line"
            elif ((n % 100 == 0)); then
                printf '[%d] %s\n' "$n" "$line"
            fi
        done
        [[ ! -t 1 ]] || printf '\r\e[K'
    } || {
        tail -n 40 "$log" >&2
        die "that step failed; its output is in $log"
    }
}

# For the progress of a step whose stderr advises installing what we left out.
with_stderr() {
    "$@" 2>&1
}
