# Completion of perfsmith for bash. The build fills in the commands from --help.

# Sets `following` for the start of a command's name, and the rest for a whole name.
_perfsmith_describe() {
    following=
    case $1 in
    # @CASES@
    esac
}

_perfsmith_value() {
    case $1 in
    FILE) _filedir ;;
    DIRECTORY) _filedir -d ;;
    *) mapfile -t COMPREPLY < <(compgen -W "$1" -- "$cur") ;;
    esac
}

_perfsmith() {
    local cur prev words cword split following options workload name='' i
    local -A values
    _init_completion -s || return

    _perfsmith_describe ''
    for ((i = 1; i < cword && ${#following} > 0; i++)); do
        name+=${name:+ }${words[i]}
        _perfsmith_describe "$name"
    done
    if [[ $following ]]; then
        [[ $cur == -* ]] && following=--help
        [[ $cur == -* && ! $name ]] && following+=' --version'
        _perfsmith_value "$following"
        return
    fi

    # COMP_WORDS, which _command_offset counts in, is also split at each = and colon.
    for ((i = 1; i < COMP_CWORD; i++)); do
        if [[ ${COMP_WORDS[i]} == -- && $workload == yes ]]; then
            _command_offset $((i + 1))
            return
        fi
    done
    if [[ $prev && ${values[$prev]+set} ]]; then
        _perfsmith_value "${values[$prev]}"
    elif [[ $cur == -* ]]; then
        _perfsmith_value "$options"
    else
        _filedir
    fi
}

complete -F _perfsmith perfsmith
