"""The installed tree, moved to another prefix and used from outside the build."""

import os
import shlex
import shutil
import tempfile
from pathlib import Path

from harness import ROOT, Settings, ToolTest

CMAKE = os.environ["TEST_CMAKE"]
COMPILER = os.environ["TEST_COMPILER"]
FLAGS = [f"-fsanitize={os.environ['TEST_SANITIZE']}"] if os.environ["TEST_SANITIZE"] else []
HELLO = ROOT / "examples" / "hello.c"


class Install(ToolTest):
    def setUp(self) -> None:
        self.scratch = Path(tempfile.mkdtemp(dir=os.environ["TEST_BUILD"]))
        self.addCleanup(shutil.rmtree, self.scratch)
        first = self.scratch / "first"
        self.execute(CMAKE, "--install", os.environ["TEST_BUILD"], "--prefix", first)
        self.prefix = first.rename(self.scratch / "moved")
        self.libraries = self.prefix / os.environ["TEST_LIBDIR"]

    def loaded_plait(self, program: Path, settings: Settings | None = None) -> list[Path]:
        """The folders from which the program would load the shared library."""
        lines = self.execute("ldd", program, settings=settings).stdout.splitlines()
        found = [line.split(" => ")[1].rsplit(" (")[0] for line in lines if "libplait" in line]
        return [Path(path).resolve().parent for path in found]

    def check_hello(self, program: Path, shared: bool, settings: Settings | None = None) -> None:
        self.assertIn("Hello from the child", self.execute(program, settings=settings).stdout)
        expected = [self.libraries.resolve()] if shared else []
        self.assertEqual(self.loaded_plait(program, settings), expected)

    def test_command_finds_its_library(self) -> None:
        command = self.prefix / "bin" / "plait"
        self.execute(command, "info")
        self.assertEqual(self.loaded_plait(command), [self.libraries.resolve()])

    def test_pkg_config(self) -> None:
        if not shutil.which("pkg-config"):
            self.cannot_run("needs pkg-config")

        def ask(*options: str) -> list[str]:
            search = {"PKG_CONFIG_PATH": str(self.libraries / "pkgconfig")}
            return shlex.split(
                self.execute("pkg-config", *options, "plait", settings=search).stdout
            )

        self.assertEqual(ask("--modversion"), [os.environ["TEST_VERSION"]])
        program = self.scratch / "hello"
        build = [COMPILER, *FLAGS, *ask("--cflags"), str(HELLO), "-o", str(program)]
        self.execute(*build, *ask("--libs"))
        self.check_hello(program, shared=True, settings={"LD_LIBRARY_PATH": str(self.libraries)})
        self.execute(*build, "-Wl,-Bstatic", *ask("--static", "--libs"), "-Wl,-Bdynamic")
        self.check_hello(program, shared=False)

    def test_find_package(self) -> None:
        build = self.scratch / "build"
        options = [f"-DCMAKE_PREFIX_PATH={self.prefix}", f"-DPROGRAM={HELLO}"]
        options += [f"-DCMAKE_C_COMPILER={COMPILER}", f"-DCMAKE_C_FLAGS={' '.join(FLAGS)}"]
        self.execute(CMAKE, "-S", Path(__file__).with_name("consumer"), "-B", build, *options)
        self.execute(CMAKE, "--build", build)
        self.check_hello(build / "with_shared", shared=True)
        self.check_hello(build / "with_static", shared=False)
