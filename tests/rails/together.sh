#!/bin/bash
# Runs programs of scenarios side by side, as they mostly wait, and prints each one's output whole.
# It fails if any does, and otherwise skips if any does. Usage: together.sh SETUP PROGRAM...
set -u

run() {
    local output status
    output=$("$@" 2>&1)
    status=$?
    printf '%s\n' "$output"
    return "$status"
}

processes=()
for program in "${@:2}"; do
    run "$program" "$1" &
    processes+=($!)
done

result=0
for process in "${processes[@]}"; do
    wait "$process"
    case $? in
    0) ;;
    77) ((result != 0)) || result=77 ;;
    *) result=1 ;;
    esac
done
exit "$result"
