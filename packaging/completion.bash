# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash disable=SC2154,SC2207 # as bash-completion has it
#
# Completion for vpmu. Commands, options and their values come from its --help.

# The name that the help in $1 gives to the value of option $2, if it takes one.
_vpmu_value() {
    awk -v option="$2" '/^  -/ {
        for (i = 1; $i ~ /^-/; i++) {
            sub(/,$/, "", $i)
            if ($i == option || index($i, option "=") == 1) {
                value = $i ~ /=/ ? $i : $(i + 1) ~ /^-/ ? $(i + 1) : ""
                sub(/^[^=]*=?/, "", value)
                print value
                exit
            }
        }
    }' <<<"$1"
}

_vpmu() {
    local cur prev words cword split help value i offset
    _init_completion -s || return
    local vpmu=${words[0]/#\~/$HOME}

    if ((cword == 1)); then
        help=$("$vpmu" --help 2>/dev/null | awk '/^  [a-z]/ { print $1 }')
        COMPREPLY=($(compgen -W "$help --help --version" -- "$cur"))
        return
    fi
    help=$("$vpmu" "${words[1]}" --help 2>/dev/null) || return

    # The guest's command follows "--", or the options of "run".
    for ((i = 2; i <= cword; i++)); do
        if [[ ${words[i]} == -- && $i -lt $cword ]]; then
            ((i++))
            break
        elif [[ ${words[i]} != -* && ${words[1]} == run ]]; then
            break
        elif [[ $(_vpmu_value "$help" "${words[i]}") ]]; then
            ((i++))
        fi
    done
    if ((i <= cword)); then
        # Bash counts "=" and ":" as words, which bash-completion has rejoined.
        for ((offset = 0, value = 0; value < i; value++)); do
            help=${words[value]}
            while [[ $help ]]; do
                help=${help#"${COMP_WORDS[offset++]}"}
            done
        done
        _command_offset "$offset"
        return
    fi

    value=$(_vpmu_value "$help" "$prev")
    case $value in
    *'|'*)
        value=${value%%[*}
        COMPREPLY=($(compgen -W "${value//|/ }" -- "$cur"))
        ;;
    DIR | TREE) _filedir -d ;;
    *FILE* | *IMAGE* | KERNEL | PATH | ROOT) _filedir ;;
    '')
        if [[ $cur == -* ]]; then
            help=$(sed -n 's/^  \(-., \)\?\(--[a-z0-9-]*\).*/\2/p' <<<"$help")
            COMPREPLY=($(compgen -W "$help" -- "$cur"))
        else
            _filedir
        fi
        ;;
    esac
}

complete -F _vpmu vpmu
