# Short names for the usual jobs. The build is CMake's, and the logic is in scripts/.
#
#   make              build the library, the command, the examples and the benchmarks
#   make demo         install what is missing, build, show speeds, and cut a rail under a transfer
#   make test         install what is missing, build, and run the tests
#   make test-verbs   the same for the RDMA tests, in an emulated machine with Soft-RoCE
#   make test-cuda    the same for device memory, on a real GPU; it skips where there is none
#   make test-threads the same for the tests of threads, under ThreadSanitizer, in build-threads
#   make test-aarch64 the same for aarch64, with no optional part, under qemu-user, in build-aarch64
#   make fuzz         run each fuzzer for FUZZ_SECONDS, in build-fuzz (tests/fuzz/README.md)
#   make bench        compare Plait with its peers, and write docs/performance.md; see BENCH_FLAGS=-h
#   make lint         install what is missing, and run the linters
#   make install      install under PREFIX
#   make package      write Debian packages and a source tarball to build-package/dist
#   make clean        remove the build folder

BUILD = build
PREFIX = /usr/local
CMAKE_FLAGS =
BENCH_FLAGS =
export BENCH_FLAGS

test-threads: BUILD = build-threads
test-aarch64: BUILD = build-aarch64
fuzz: BUILD = build-fuzz
package: BUILD = build-package

.PHONY: all demo test test-verbs test-cuda test-threads test-aarch64 fuzz bench lint install package clean
.NOTPARALLEL:

all demo test test-verbs test-cuda test-threads test-aarch64 fuzz bench lint install package clean:
	@PREFIX="$(PREFIX)" scripts/make.sh $@ "$(BUILD)" $(CMAKE_FLAGS)
