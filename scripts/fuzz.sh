#!/bin/bash
# Runs the fuzzers of a build in turn, until one fails. Usage: fuzz.sh BUILD_FOLDER SECONDS [NAME]...
# With 0 seconds, each takes a fixed number of inputs, and the same ones every time.
set -euo pipefail

build=$1
seconds=$2
# About five seconds' worth.
declare -A runs=([addresses]=10000 [frames]=1200 [handshake]=1200 [keys]=3000 [ring]=50000
    [settings]=8000)
read -ra names <<<"${*:3}"
((${#names[@]} > 0)) || mapfile -t names < <(printf '%s\n' "${!runs[@]}" | sort)

# Older releases of AddressSanitizer may not start if addresses have more than 28 random bits.
in_place=(setarch "$(uname -m)" --addr-no-randomize)
"${in_place[@]}" true || in_place=()
# This is still more than one input frees, and fresh pages are slow.
export ASAN_OPTIONS="quarantine_size_mb=32 ${ASAN_OPTIONS:-}"

fuzz() {
    "${fuzzer[@]}" "$@" &>"$log" && return
    tail -n 100 "$log"
    exit 1
}

mkdir -p "$build/found"
for name in "${names[@]}"; do
    log=$build/$name.log
    fuzzer=("${in_place[@]}" "$build/bin/fuzz_$name" -max_len=2048 -malloc_limit_mb=16 -timeout=120
        -artifact_prefix="$build/found/$name-")
    seeds=$build/seeds/$name
    rm -rf "$seeds"
    mkdir -p "$seeds" "$build/corpus/$name"
    fuzz --seeds="$seeds" -runs=0
    if ((seconds > 0)); then
        # Inputs grow sooner than by default, since opening a world costs as much as many steps.
        fuzz -max_total_time="$seconds" -len_control=10 "$build/corpus/$name" "$seeds"
    else
        # The order in a folder, and pointers that are compared, would lead each run another way.
        list=$(printf '%s\n' "$seeds"/* | LC_ALL=C sort | paste -sd,)
        fuzz -runs="${runs[$name]}" -seed=1 -use_cmp=0 -use_memmem=0 -seed_inputs="$list"
    fi
    echo "$name: $(grep -w DONE "$log")"
done
