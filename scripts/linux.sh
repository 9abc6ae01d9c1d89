# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash disable=SC2154 # lib.sh comes first
#
# How the guest's kernel and perf are built. The results live in the cache under
# a key of their inputs, so any checkout with the same inputs has them at once.

# product NAME CHANGES RECIPE: set $product to the directory that RECIPE fills.
#
# CHANGES is what "series changes linux" prints, or empty for stock Linux, and
# stdin is whatever else the result depends on. RECIPE finds the source in $tree
# and builds in $obj.
product() {
    local name=$1 changes=$2 recipe=$3 source key

    source=$(pristine linux)
    key=$({
        cat
        echo "${source##*/} $changes"
        gcc --version
        ld --version
        declare -f "$recipe" hermetic linux_make
    } | digest)
    product=$cache/guest/${name%%-*}-$key
    cached "$product" build_product
    touch "$product"
}

# Point $tree at the source with the changes. $changed_tree may name another way.
series_tree() {
    "$scripts/series" apply linux
    tree=$build/linux
}

# $obj is directly inside $tree because Kbuild then uses relative paths, which
# lets all trees share ccache's results. In ours it stays, for the next edit.
build_product() {
    tree=$source
    [[ ! $changes ]] || "${changed_tree:-series_tree}"
    obj=$tree/.obj-$name
    exec 8>"$obj.lock"
    flock 8
    mkdir -p "$obj"
    "$recipe"
    [[ $changes ]] || rm -rf "$obj"
    # Every edit leaves one more product, so drop what a month has not used.
    find "$cache/guest" -mindepth 1 -maxdepth 1 -type d -mtime +30 \
        -exec rm -rf {} +
}

# linux_make DIR ARGUMENTS...: make, with no trace of who, where or when.
linux_make() {
    hermetic "$tree" KBUILD_BUILD_TIMESTAMP='Thu Jan  1 00:00:00 UTC 1970' \
        KBUILD_BUILD_USER=vpmu KBUILD_BUILD_HOST=vpmu KBUILD_BUILD_VERSION=1 \
        make --no-print-directory -C "$tree/$1" -j"$(nproc)" O="$obj" \
        CC='ccache gcc' LOCALVERSION= "${@:2}"
}

# kernel_options FLAVOUR: the base fragment, overridden by the flavour's own.
kernel_options() {
    local fragments=("$root/kernel/configs/base.config")

    set -- "${1#stock-}"
    if [[ -f $root/kernel/configs/$1.config ]]; then
        fragments+=("$root/kernel/configs/$1.config")
    elif [[ $1 != @(stock|patched|before) ]]; then
        die "unknown kernel flavour '$1': there is no kernel/configs/$1.config"
    fi
    awk 'match($0, /^(# )?CONFIG_[A-Za-z0-9_]+/) {
             name = substr($0, 1, RLENGTH); sub(/^# /, "", name)
             line[name] = $0
         }
         END { for (name in line) print line[name] }' "${fragments[@]}" |
        LC_ALL=C sort
}

# kernel_configure FLAVOUR. Kconfig drops an option whose dependencies are unmet
# without a word, hence the comparison.
kernel_configure() {
    local lost

    kernel_options "$1" >"$obj/wanted.config"
    linux_make . -s KCONFIG_ALLCONFIG="$obj/wanted.config" allnoconfig
    lost=$(awk -F '[= ]' '
        NR == FNR { have[$0]; set[$1]; next }
        /^#/ ? $2 in set : !($0 in have)' "$obj/.config" "$obj/wanted.config")
    [[ ! $lost ]] || die "the $1 kernel's .config does not obey:"$'\n'"$lost"
}
