# shellcheck shell=bash
# Provides the programs and libraries that a job needs. To be sourced.
#
# Missing Debian packages are installed as root or through sudo. Failing both, they are unpacked
# under BUILD/packages, which needs no privilege and leaves the system as it is.

# shellcheck disable=SC2034 # The lists are for the scripts that source this one.
{
    build_packages=(gcc libc6-dev make cmake)
    test_packages=(libcmocka-dev libibverbs-dev libsodium-dev libucx-dev iproute2 nftables pkg-config python3)
    interop_packages=(mpich libmpich-dev openmpi-bin libopenmpi-dev libpmix-dev hpcc ucx-utils
        valgrind libfabric-bin)
    bench_packages=(ucx-utils libfabric-bin mpich libmpich-dev openmpi-bin libopenmpi-dev)
    deb_packages=(dpkg-dev git libibverbs-dev libpmix-dev libsodium-dev libucx-dev)
    install_test_packages=(abigail-tools dpkg-dev git groff-base)
    guest_packages=(qemu-system-x86 busybox-static kmod ibverbs-providers)
    cross_packages=(gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user)
    fuzz_packages=(clang libclang-rt-dev)
    lint_packages=(clang-format clang-tidy shellcheck git libmpich-dev libopenmpi-dev libpmix-dev)
}

die() {
    echo "$*" >&2
    exit 1
}

has_command() {
    command -v "$1" >/dev/null
}

# Does not read the header, which may need search paths of its own.
has_header() {
    printf '#if !__has_include(<%s>)\n#error\n#endif\n' "$1" | "${CC:-cc}" -E -x c - &>/dev/null
}

# Asks for what the package gives, so that a copy from anywhere else counts too.
has_package() {
    case $1 in
    gcc) has_command "${CC:-cc}" ;;
    libc6-dev) has_header stdio.h ;;
    libclang-rt-dev)
        has_command clang && compgen -G "$(clang -print-runtime-dir)/libclang_rt.fuzzer*" >/dev/null
        ;;
    libcmocka-dev) has_header cmocka.h ;;
    libibverbs-dev) has_header infiniband/verbs.h ;;
    libpmix-dev)
        has_header pmix.h || has_header "../lib/$("${CC:-cc}" -print-multiarch 2>/dev/null)/pmix2/include/pmix.h"
        ;;
    libsodium-dev) has_header sodium.h ;;
    libucx-dev) has_header ucp/api/ucp.h ;;
    iproute2) has_command ip ;;
    nftables) PATH=$PATH:/usr/sbin:/sbin has_command nft ;;
    libmpich-dev) has_header mpich/mpi.h ;;
    libopenmpi-dev) has_header openmpi/mpi.h ;;
    mpich) has_command mpirun.mpich ;;
    openmpi-bin) has_command mpirun.openmpi ;;
    # These work only as installed packages, or tests/verbs/rxe-vm takes them only so.
    dpkg-dev | groff-base | qemu-system-x86 | busybox-static | kmod | ibverbs-providers)
        [[ $(dpkg-query -Wf '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]
        ;;
    gcc-aarch64-linux-gnu) has_command aarch64-linux-gnu-gcc ;;
    libc6-dev-arm64-cross) [[ -e /usr/aarch64-linux-gnu/include/stdio.h ]] ;;
    qemu-user) has_command qemu-aarch64 ;;
    abigail-tools) has_command abidiff ;;
    libfabric-bin) has_command fi_pingpong ;;
    ucx-utils) has_command ucx_perftest ;;
    *) has_command "$1" ;;
    esac
}

missing_packages() {
    local package
    for package; do
        has_package "$package" || echo "$package"
    done
}

# Usage: use_unpacked_packages BUILD
use_unpacked_packages() {
    local usr=$1/packages/root/usr
    [[ -d $usr ]] || return 0
    local libraries headers
    libraries=$(printf '%s:' "$usr"/lib/*-linux-* "$usr"/../lib/*-linux-*)$usr/lib
    headers=$(printf '%s:' "$usr"/include/*-linux-*)$usr/include
    export PATH=$usr/bin:$usr/sbin:$usr/../bin:$usr/../sbin:$PATH
    export LD_LIBRARY_PATH=$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
    export C_INCLUDE_PATH=$headers${C_INCLUDE_PATH:+:$C_INCLUDE_PATH}
    export CMAKE_PREFIX_PATH=$usr${CMAKE_PREFIX_PATH:+:$CMAKE_PREFIX_PATH}
}

install_packages() {
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)
    if ((EUID != 0)); then
        has_command sudo || return 1
        apt=(sudo "${apt[@]}")
    fi
    echo "Installing $*"
    # One broken source fails the update, while the others may well have the packages.
    "${apt[@]}" update || true
    "${apt[@]}" install -y --no-install-recommends "$@" >/dev/null
}

# Unpacks into FOLDER/root. Usage: unpack_into FOLDER APT_OPTIONS PACKAGE...
unpack_into() {
    local folder=$1 options archive
    read -ra options <<<"$2"
    shift 2
    echo "Unpacking $* under $folder"
    mkdir -p "$folder"/{lists/partial,cache/archives/partial,root} || return 1
    local apt=(apt-get -qq -o "Dir::State::Lists=$folder/lists" -o "Dir::Cache=$folder/cache"
        -o Debug::NoLocking=true "${options[@]}")
    "${apt[@]}" update 2>"$folder/update.log" || cat "$folder/update.log" >&2
    # Unlike `apt-get download`, this also brings the dependencies that the system lacks.
    "${apt[@]}" install -y --download-only --reinstall --no-install-recommends "$@" || return 1
    for archive in "$folder"/cache/archives/*.deb; do
        dpkg -x "$archive" "$folder/root" || return 1
    done
}

# Usage: unpack_packages BUILD PACKAGE...
unpack_packages() {
    unpack_into "$1/packages" "" "${@:2}" && use_unpacked_packages "$1"
}

# cmocka for aarch64, which the system need not know as an architecture. Usage: require_arm64 FOLDER
require_arm64() {
    [[ -e $1/root/usr/include/cmocka.h ]] ||
        unpack_into "$1" "-o APT::Architecture=arm64 -o APT::Architectures::=arm64 \
            -o Dir::State::status=/dev/null" libcmocka-dev
}

# Usage: require_packages BUILD PACKAGE...
require_packages() {
    local build=$1 missing
    shift
    mapfile -t missing < <(missing_packages "$@")
    ((${#missing[@]} > 0)) || return 0
    has_command apt-get ||
        die "Install your system's equivalents of these Debian packages first: ${missing[*]}"

    # A compiler works only where it was built to be installed.
    if ! install_packages "${missing[@]}" && has_package gcc && has_package libc6-dev; then
        unpack_packages "$build" "${missing[@]}" || true
    fi
    hash -r
    mapfile -t missing < <(missing_packages "$@")
    ((${#missing[@]} == 0)) ||
        die "Some packages are missing. As root, run: apt-get install ${missing[*]}"
}

# For packages that work only when installed, and whose tests skip without them.
offer_packages() {
    local missing
    mapfile -t missing < <(missing_packages "$@")
    ((${#missing[@]} > 0)) || return 0
    has_command apt-get && install_packages "${missing[@]}" && return 0
    echo "What needs some packages will be skipped. To have it run, as root: apt-get install ${missing[*]}"
}

# Debian 12 has no ruff, so these two come from conda-forge. Usage: require_python_linters BUILD
require_python_linters() {
    local folder=$1/packages/python-linters
    PATH=$PATH:$folder/bin
    if has_command ruff && has_command mypy; then
        return 0
    fi
    has_command micromamba || die "Install ruff and mypy, or micromamba to have them fetched."
    echo "Installing ruff and mypy under $folder"
    micromamba create --yes --quiet --prefix "$folder" -c conda-forge ruff mypy
}
