"""The Debian packages, unpacked and never installed, and the source tarball."""

import os
import re
import shutil
from pathlib import Path

from consumers import ConsumerTest
from harness import BRIEFLY, DROP_IN, ROOT, results

VERSION = os.environ["TEST_VERSION"]
LIBRARY = f"libplait{VERSION.split('.')[0]}"
LIB = os.environ["TEST_LIBDIR"]
LIBC = r"libc6 \(>= [0-9.]+\)"
SAME = re.escape(f"(= {VERSION})")

# Each package's dependencies, and some of its files under /usr.
PACKAGES = {
    LIBRARY: (LIBC, [f"{LIB}/libplait.so.{VERSION}"]),
    "libplait-dev": (
        rf"{LIBRARY} {SAME}, libc6-dev \| libc-dev",
        ["include/plait/plait.h", f"{LIB}/libplait.so", f"{LIB}/libplait.a"],
    ),
    "plait-ucx": (f"{LIBRARY} {SAME}, {LIBC}", [f"{LIB}/plait/libucp.so.0"]),
    "plait": (
        f"{LIBRARY} {SAME}, plait-ucx {SAME}, {LIBC}",
        ["bin/plait", "share/man/man1/plait.1.gz", "share/bash-completion/completions/plait"],
    ),
}


class Package(ConsumerTest):
    patience_seconds = 400

    def make_package(self) -> Path:
        """Packs the build under test, where `make package` would first compile one of its own."""
        if not (shutil.which("dpkg-shlibdeps") and shutil.which("git") and DROP_IN.exists()):
            self.cannot_run("needs dpkg-dev, git and libucx-dev")
        if not (ROOT / ".git").exists():
            self.cannot_run("needs a git checkout")
        dist = self.scratch / "dist"
        self.execute(ROOT / "scripts" / "package.sh", os.environ["TEST_BUILD"], dist)
        return dist

    def unpack(self, dist: Path) -> Path:
        """Checks each package, and returns their common /usr."""
        self.assertEqual({path.name.split("_")[0] for path in dist.glob("*.deb")}, set(PACKAGES))
        owners: dict[Path, str] = {}
        for name, (depends, expected) in PACKAGES.items():
            (archive,) = dist.glob(f"{name}_{VERSION}_*.deb")
            field = self.execute("dpkg-deb", "--field", archive, "Depends").stdout
            self.assertRegex(field, f"^{depends}$")
            listing = self.execute("dpkg-deb", "--contents", archive).stdout.splitlines()
            for mode, owner, _, _, _, path, *_ in map(str.split, listing):
                self.assertRegex(f"{mode} {owner}", "^(l.{9}|.rw.r-.r-.) root/root$", path)
                if not mode.startswith("d"):
                    self.assertEqual(owners.setdefault(Path(path), name), name, path)
            for pattern in (*expected, f"share/doc/{name}/copyright"):
                found = [owner for path, owner in owners.items() if path.match(f"usr/{pattern}")]
                self.assertEqual(found, [name], pattern)
            self.execute("dpkg-deb", "--extract", archive, self.scratch / "root")
        return self.scratch / "root" / "usr"

    def check_command(self, command: Path, libraries: Path) -> None:
        self.assertEqual(self.loaded_plait(command), [libraries.resolve()])
        perf = ("perf", "tag-latency", "--size", "8", "--json", *BRIEFLY)
        rows = results(self.execute(command, *perf))
        self.assertEqual([row["transport"] for row in rows], ["shm", "tcp"])
        maps = self.execute(command, "run", "--", "cat", "/proc/self/maps").stdout
        self.assertIn(str(libraries.resolve() / "plait" / "libucp.so.0"), maps)

    def check_fetch_content(self, tarball: Path) -> None:
        """The repository is made of the tarball, which shows that it has the whole library."""
        self.execute("tar", "--extract", "--file", tarball, "--directory", self.scratch)
        repository = self.scratch / f"plait-{VERSION}"
        self.assertTrue(os.access(repository / "scripts" / "make.sh", os.X_OK))
        git = ("git", "-C", str(repository), "-c", "user.name=Test", "-c", "user.email=a@b.invalid")
        for step in ("init --initial-branch main", "add .", "commit --quiet --message Import"):
            self.execute(*git, *step.split(), settings={"GIT_CONFIG_GLOBAL": os.devnull})
        build = self.scratch / "fetched"
        source = f"-DREPOSITORY=file://{repository}"
        self.check_cmake(build, source, build / "_deps" / "plait-build" / "lib")

    def test_packages_and_tarball(self) -> None:
        dist = self.make_package()
        usr = self.unpack(dist)
        libraries = usr / LIB
        with self.subTest("the command"):
            self.check_command(usr / "bin" / "plait", libraries)
        with self.subTest("pkg-config"):
            self.check_pkg_config(libraries)
        with self.subTest("find_package"):
            self.check_cmake(self.scratch / "found", f"-DCMAKE_PREFIX_PATH={usr}", libraries)
        with self.subTest("FetchContent"):
            self.check_fetch_content(dist / f"plait-{VERSION}.tar.gz")
