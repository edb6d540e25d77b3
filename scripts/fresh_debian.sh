#!/bin/bash
# Does what a newcomer does, each case in a new Debian 12 root with a clone of HEAD. It needs root
# and debootstrap. Usage: fresh_debian.sh MIRROR FOLDER [CASE]...
#
#   root      make demo and make test, as root
#   user      the same, as an ordinary user with sudo
#   packages  make package; then, in another root, install the packages, use them and remove them
#
# The roots stay in FOLDER. Nothing is mounted there but in a namespace that ends with its command.
set -euo pipefail
# shellcheck source=scripts/packages.sh
source "$(dirname "$0")/packages.sh"

(($# >= 2)) || die "Usage: $0 MIRROR FOLDER [root | user | packages]..."
mirror=$1
folder=$(realpath -m "$2")
cases=("${@:3}")
((${#cases[@]} > 0)) || cases=(root user packages)
sources=$(realpath "$(dirname "$0")/..")
for name in "${cases[@]}"; do
    [[ $name =~ ^(root|user|packages)$ ]] || die "The cases are root, user and packages, not '$name'."
    [[ ! -e $folder/$name ]] || die "$folder/$name is left from an earlier run. Remove it first."
done
((EUID == 0)) || die "Only root can make a Debian root."
has_command debootstrap || die "As root, run: apt-get install debootstrap"

# The least of Debian, and what it takes to get the sources and type the README's commands.
make_base() {
    [[ -d $folder/base ]] && return
    mkdir -p "$folder"
    unshare --mount debootstrap --variant=minbase --include=git,make,sudo bookworm \
        "$folder/unfinished" "$mirror"
    mv "$folder/unfinished" "$folder/base"
}

# Usage: new_root NAME
new_root() {
    root=$folder/$1
    cp -aT "$folder/base" "$root"
    apt-config dump | sed -En '/^Acquire::(https?::|Check-)/p' >"$root/etc/apt/apt.conf.d/99host"
    echo "127.0.0.1 localhost $HOSTNAME" >"$root/etc/hosts"
    git clone --quiet --no-local "$sources" "$root/srv/plait"
}

# Runs a script in the clone of the latest root. Unlike chroot, pivot_root leaves it free to make
# user namespaces, as the tests do. Usage: inside USER SCRIPT
inside() {
    printf '\n=== %s, as %s: %s\n' "${root##*/}" "$1" "${2%%$'\n'*}"
    # shellcheck disable=SC2016 # The inner shell expands these.
    unshare --mount --pid --fork --kill-child bash -ec '
        mount --bind "$0" "$0"
        cd "$0"
        mount -t proc proc proc
        mount -t sysfs -o ro sysfs sys
        mount -t tmpfs tmpfs dev/shm
        mount -t devpts -o ptmxmode=666 devpts dev/pts
        pivot_root . mnt
        hash -r
        umount --lazy /mnt
        su --login "$1" --shell /bin/bash --command "set -euo pipefail; cd /srv/plait; $2"
        exit' "$root" "$1" "$2" </dev/null
}

# The functions down to the cases run inside a root. Usage: call FUNCTION
call() {
    inside root "$(declare -f "$1"); $1"
}

install_debs() {
    export DEBIAN_FRONTEND=noninteractive
    apt-get -qq update
    apt-get -qq install -y /srv/dist/*.deb >/dev/null
    plait --version
    plait perf --time 0.02
    apt-get -qq install -y --no-install-recommends gcc pkg-config iproute2 man-db \
        mpich libmpich-dev openmpi-bin libopenmpi-dev >/dev/null
    man -w plait
}

use_debs() {
    cd "$(mktemp -d)"
    # shellcheck disable=SC2046 # Each flag is a word.
    cc /srv/plait/examples/hello.c $(pkg-config --cflags --libs plait) -o hello
    PLAIT_DEVICES=lo ./hello
    export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
    local mpi interop=/srv/plait/tests/interop
    for mpi in mpich openmpi; do
        "mpicc.$mpi" -D_GNU_SOURCE "-I$interop" "$interop"/{mpi/*,expect}.c -o app
        PLAIT_STATS_DIR=$mpi timeout 300 unshare --net sh -ec \
            "ip link set lo up; plait run -- mpirun.$mpi -np 4 ./app modes collectives"
        # Each of the four ranks has left its counters, and has sent something through Plait.
        (($(grep -lE '"sent_messages": [1-9]' "$mpi"/*.json | wc -l) == 4))
    done
}

remove_debs() {
    DEBIAN_FRONTEND=noninteractive apt-get -qq purge -y plait plait-ucx libplait-dev libplait1
    local left
    left=$(find /etc /usr /var/lib/dpkg/info -iname '*plait*'; ldconfig -p | sed -n /plait/p)
    echo "Left behind: ${left:-nothing}"
    [[ -z $left ]]
}

make_base
for name in "${cases[@]}"; do
    case $name in
    root)
        new_root root
        inside root "make demo"
        inside root "make test"
        ;;
    user)
        new_root user
        inside root "useradd --create-home user; chown -R user: .
            echo 'user ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/user"
        inside user "make demo"
        inside user "make test"
        ;;
    packages)
        mkdir "$folder/packages"
        new_root packages/builder
        inside root "make package"
        new_root packages/target
        cp -r "$folder/packages/builder/srv/plait/build-package/dist" "$root/srv"
        call install_debs
        call use_debs
        call remove_debs
        ;;
    esac
done
echo "Passed: ${cases[*]}"
