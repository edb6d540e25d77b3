# shellcheck shell=bash
# Bash completion for the `plait` command. It works with or without the bash-completion package.

# What follows `plait run` is a command line of its own.
_plait_run() {
    local first=2
    [[ ${COMP_WORDS[2]} == -- ]] && ((COMP_CWORD > 2)) && first=3
    if ((COMP_CWORD == 2)) && [[ $1 == -* ]]; then
        mapfile -t COMPREPLY < <(compgen -W "-- --help" -- "$1")
    elif declare -F _command_offset >/dev/null; then
        _command_offset "$first"
    elif ((COMP_CWORD == first)); then
        mapfile -t COMPREPLY < <(compgen -c -- "$1")
    else
        compopt -o default 2>/dev/null
    fi
}

_plait() {
    local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} choices=
    COMPREPLY=()
    # Bash splits --option=value into three words.
    if [[ $word == = ]]; then
        word=
    elif [[ $previous == = ]]; then
        previous=${COMP_WORDS[COMP_CWORD - 2]}
    fi

    if ((COMP_CWORD == 1)); then
        choices="info perf run --help --version"
    elif [[ ${COMP_WORDS[1]} == run ]]; then
        _plait_run "${COMP_WORDS[COMP_CWORD]}"
        return
    elif [[ ${COMP_WORDS[1]} == info ]]; then
        choices="--json --connect --timeout --help"
    elif [[ ${COMP_WORDS[1]} == perf ]]; then
        choices="tag-latency tag-bandwidth am-latency am-bandwidth stream-bandwidth put-latency
            put-bandwidth get-bandwidth atomic-latency barrier allreduce broadcast alltoall
            --size --transport --devices --memory --window --ranks --threads --time --verify --json
            --listen --connect --timeout --help"
    fi

    case $previous in
    --transport) choices="shm tcp verbs self" ;;
    --memory) choices="host cuda cuda-managed" ;;
    --devices) choices=$(command ls /sys/class/net 2>/dev/null) ;;
    --size | --window | --ranks | --threads | --time | --timeout | --connect) choices= ;;
    --listen) [[ $word == -* ]] || choices= ;;
    esac
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -F _plait plait
