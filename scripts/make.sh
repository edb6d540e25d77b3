#!/bin/bash
# Does one of the Makefile's jobs. Usage: make.sh JOB BUILD_FOLDER [CMAKE_OPTION]...
set -euo pipefail

job=$1
build=$(realpath -m "$2")
cmake_options=("${@:3}")
cd "$(dirname "$0")/.."
source scripts/packages.sh
use_unpacked_packages "$build"

# The build sets its own parallelism, and is no part of the calling make's.
unset MAKEFLAGS MAKELEVEL MFLAGS

configure() {
    cmake -S . -B "$build" --log-level=WARNING "$@" "${cmake_options[@]}"
}

compile() {
    cmake --build "$build" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" "$@"
}

case $job in
all)
    configure
    compile
    ;;
demo)
    require_packages "$build" "${build_packages[@]}"
    # Without iproute2 the last part says so, and the rest still runs.
    (require_packages "$build" iproute2) 2>/dev/null || true
    use_unpacked_packages "$build"
    configure
    compile --target plait_cli demo_rails
    echo
    "$build/bin/plait" perf --time 0.08
    echo
    "$build/bin/demo_rails"
    ;;
test)
    require_packages "$build" "${build_packages[@]}" "${test_packages[@]}"
    offer_packages "${interop_packages[@]}" "${install_test_packages[@]}"
    configure -DPLAIT_BUILD_TESTS=ON
    compile
    ctest --test-dir "$build" --output-on-failure --no-tests=error
    ;;
test-verbs)
    require_packages "$build" "${build_packages[@]}" "${test_packages[@]}" "${guest_packages[@]}"
    offer_packages "${interop_packages[@]}"
    configure -DPLAIT_BUILD_TESTS=ON
    compile
    RXE_VM_FAR=1 RXE_VM_TIMEOUT=${RXE_VM_TIMEOUT:-2400} tests/verbs/rxe-vm \
        ctest --test-dir "$build" --output-on-failure --no-tests=error -C guest -L "${LABEL:-guest}"
    ;;
test-cuda)
    require_packages "$build" "${build_packages[@]}" "${test_packages[@]}"
    configure -DPLAIT_BUILD_TESTS=ON
    compile --target test_cuda_probe
    "$build/bin/test_cuda_probe" || exit $(($? == 77 ? 0 : 1))
    compile --target gpu_tests
    ctest --test-dir "$build" --output-on-failure --no-tests=error -C gpu -L gpu
    "$build/bin/plait" perf --memory cuda
    "$build/bin/plait" perf --memory cuda --transport tcp
    ;;
test-threads)
    require_packages "$build" "${build_packages[@]}" "${test_packages[@]}"
    configure -DPLAIT_BUILD_TESTS=ON -DPLAIT_SANITIZE=thread
    compile --target thread_tests
    # Older releases of ThreadSanitizer cannot start if addresses have more than 28 random bits. A
    # container may refuse to turn them off, which matters only on such a kernel.
    in_place=(setarch "$(uname -m)" --addr-no-randomize)
    "${in_place[@]}" true || in_place=()
    # Some roles are killed on purpose, so a report cannot wait for the exit status. The other
    # roles then print their stacks from a signal handler.
    TSAN_OPTIONS="halt_on_error=1 report_signal_unsafe=0 ${TSAN_OPTIONS:-}" "${in_place[@]}" \
        ctest --test-dir "$build" --output-on-failure --no-tests=error -L threads
    ;;
test-aarch64)
    require_packages "$build" make cmake python3 "${cross_packages[@]}"
    require_arm64 "$build/arm64"
    configure --toolchain cmake/aarch64.cmake -DPLAIT_TARGET_ROOT="$build/arm64/root" \
        -DPLAIT_BUILD_TESTS=ON
    compile
    # qemu-user has no seccomp, user namespaces or cross-process copy, and its programs cannot start
    # others. Tests that need those are left out, or skip, even in CI. So are two that take minutes.
    CI='' ctest --test-dir "$build" --output-on-failure --no-tests=error --parallel "$(nproc)" \
        -R "${TESTS:-^(api|collective|fuzz|kinds|sim|teams|threads|unit)\\.}" \
        -E 'denied|unfenced|hosts|rails|sim.large_team|sim.growth'
    ;;
fuzz)
    require_packages "$build" "${build_packages[@]}" "${test_packages[@]}" "${fuzz_packages[@]}"
    # The stack's depth varies with the size of the environment, and would vary the search with it.
    CC=clang configure -DPLAIT_BUILD_TESTS=ON -DPLAIT_VERBS=OFF -DPLAIT_PMIX=OFF \
        -DCMAKE_BUILD_TYPE=None \
        -DCMAKE_C_FLAGS="-O1 -gline-tables-only -fno-sanitize-coverage=stack-depth" \
        -DPLAIT_SANITIZE=address,undefined,fuzzer-no-link
    compile --target fuzzers
    scripts/fuzz.sh "$build" "${FUZZ_SECONDS:-60}" "${FUZZ_TARGETS:-}"
    ;;
bench)
    require_packages "$build" "${build_packages[@]}" libucx-dev python3
    offer_packages "${bench_packages[@]}"
    configure
    compile --target bench_programs
    read -ra flags <<<"${BENCH_FLAGS:-}"
    python3 -B bench/run.py --build "$build" "${flags[@]}"
    ;;
lint)
    require_packages "$build" "${build_packages[@]}" "${test_packages[@]}" "${lint_packages[@]}"
    require_python_linters "$build"
    configure -DPLAIT_BUILD_TESTS=ON
    scripts/lint.sh "$build"
    ;;
install)
    configure
    compile
    cmake --install "$build" --prefix "${PREFIX:-/usr/local}"
    ;;
package)
    has_command dpkg-deb || die "make package needs Debian or a system like it. Use make install."
    require_packages "$build" "${build_packages[@]}" "${deb_packages[@]}"
    configure -DPLAIT_BUILD_EXTRAS=OFF -DCMAKE_INSTALL_PREFIX=/usr \
        -DCMAKE_INSTALL_LIBDIR:PATH="lib/$(dpkg-architecture --query DEB_HOST_MULTIARCH)"
    compile
    rm -rf "$build/dist"
    scripts/package.sh "$build" "$build/dist"
    ;;
clean)
    if [[ $PWD/ == "${build%/}"/* ]]; then
        die "$build holds the sources, so it stays."
    elif [[ -e $build && ! -e $build/CMakeCache.txt && ! -d $build/packages ]]; then
        die "$build is not a build folder, so it stays."
    fi
    rm -rf "$build"
    ;;
*)
    die "There is no job named '$job'."
    ;;
esac
