#!/bin/bash
# Makes the Debian packages of a finished build, and the source tarball.
# Usage: package.sh BUILD_FOLDER OUTPUT_FOLDER
set -euo pipefail
umask 022

build=$(realpath "$1")
dist=$(realpath -m "$2")
cd "$(dirname "$0")/.."
version=$(sed -n 's/^CMAKE_PROJECT_VERSION:STATIC=//p' "$build/CMakeCache.txt")
library=libplait${version%%.*}
# The command and the drop-in call private functions, so they need the library of their own release.
same_library="$library (= $version)"

# dpkg-shlibdeps wants the layout of a source package.
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/debian"
echo "Source: plait" >"$work/debian/control"

# Lays a package's files out. Usage: stage PACKAGE COMPONENT
stage() {
    root=$work/debian/$1
    DESTDIR=$root cmake --install "$build" --prefix /usr --component "$2" --strip >/dev/null
    [[ -d $root/usr ]] || {
        echo "$build has nothing for the package $1." >&2
        exit 1
    }
    install -D -m 644 LICENSE "$root/usr/share/doc/$1/copyright"
    mkdir "$root/DEBIAN"
}

staged() {
    find "$root/usr" -path "$root/usr/share" -prune -o -type f -name "$1" -print
}

# The packages, other than Plait's, that the staged file of this name links with.
linked_packages() {
    (cd "$work" && dpkg-shlibdeps -O "-x$library" "-Sdebian/$library" "$(staged "$1")") |
        sed 's/^[^=]*=//'
}

# Packs what was staged last. Usage: pack SUMMARY DETAIL FIELD...
pack() {
    printf '%s\n' "Package: ${root##*/}" "Source: plait" "Version: $version" \
        "Architecture: $(dpkg --print-architecture)" \
        "Maintainer: ${DEBFULLNAME:-The Plait authors} <${DEBEMAIL:-plait@example.invalid}>" \
        "Installed-Size: $(du -sk --apparent-size "$root/usr" | cut -f 1)" \
        "Priority: optional" "${@:3}" "Description: $1" \
        " Plait does messages, remote memory access and collectives over shared memory," \
        " TCP and RDMA." " ." " $2" >"$root/DEBIAN/control"
    (cd "$root" && find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)
    dpkg-deb --root-owner-group --build "$root" "$dist" >/dev/null
}

mkdir -p "$dist"

stage "$library" plait_runtime
echo "libplait ${version%%.*} $library (>= $version)" >"$root/DEBIAN/shlibs"
echo "activate-noawait ldconfig" >"$root/DEBIAN/triggers"
linked=$(linked_packages "libplait.so.$version")
# It loads the recommended and suggested libraries only where they are used.
pack "communication library" "This package has the shared library." \
    "Section: libs" "Multi-Arch: same" "Depends: $linked" \
    "Recommends: libibverbs1, ibverbs-providers, libsodium23 | libsodium26" "Suggests: libpmix2"

stage libplait-dev plait_development
strip --strip-debug --enable-deterministic-archives "$(staged libplait.a)"
pack "communication library (development files)" \
    "This package has the headers, the static library and the files for build tools." \
    "Section: libdevel" "Multi-Arch: same" "Depends: $same_library, libc6-dev | libc-dev"

stage plait-ucx plait_drop_in
linked=$(linked_packages libucp.so.0)
pack "communication library (drop-in for UCX)" \
    "This package has a libucp.so.0 in a folder of its own, beside UCX's." \
    "Section: libs" "Multi-Arch: same" "Depends: $same_library, $linked"

stage plait plait_tool
gzip -9n "$root/usr/share/man/man1/plait.1"
linked=$(linked_packages plait)
pack "communication library (command and manual)" \
    "This package has the command that measures it and runs MPI on it." \
    "Section: net" "Depends: $same_library, plait-ucx (= $version), $linked" \
    "Suggests: bash-completion"

if [[ -e .git ]]; then
    git ls-files -z | tar --create --gzip --file "$dist/plait-$version.tar.gz" \
        --owner=0 --group=0 --numeric-owner --mode=go-w,a+rX --ignore-failed-read \
        --transform "s,^,plait-$version/,S" --null --files-from -
else
    echo "This is not a git checkout, so there is no source tarball."
fi
printf '%s\n' "$dist"/*
