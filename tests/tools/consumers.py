"""Building and running a program that is no part of Plait's build, in each of the three ways."""

import os
import shlex
import shutil
import tempfile
from pathlib import Path

from harness import ROOT, Settings, ToolTest

CMAKE = os.environ["TEST_CMAKE"]
COMPILER = os.environ["TEST_COMPILER"]
FLAGS = [f"-fsanitize={os.environ['TEST_SANITIZE']}"] if os.environ["TEST_SANITIZE"] else []


class ConsumerTest(ToolTest):
    def setUp(self) -> None:
        self.scratch = Path(tempfile.mkdtemp(dir=os.environ["TEST_BUILD"]))
        self.addCleanup(shutil.rmtree, self.scratch)
        self.project = self.scratch / "consumer"
        shutil.copytree(Path(__file__).with_name("consumer"), self.project)
        self.hello = Path(shutil.copy(ROOT / "examples" / "hello.c", self.project))

    def loaded_plait(self, program: Path, settings: Settings | None = None) -> list[Path]:
        """The folders from which the program would load the shared library."""
        lines = self.execute("ldd", program, settings=settings).stdout.splitlines()
        found = [line.split(" => ")[1].rsplit(" (")[0] for line in lines if "libplait" in line]
        return [Path(path).resolve().parent for path in found]

    def check_hello(
        self, program: Path, libraries: Path | None, settings: Settings | None = None
    ) -> None:
        """Runs it, with the shared library of that folder or with none."""
        self.assertIn("Hello from the child", self.execute(program, settings=settings).stdout)
        expected = [libraries.resolve()] if libraries else []
        self.assertEqual(self.loaded_plait(program, settings), expected)

    def check_pkg_config(self, libraries: Path) -> None:
        if not shutil.which("pkg-config"):
            self.cannot_run("needs pkg-config")

        def ask(*options: str) -> list[str]:
            search = {"PKG_CONFIG_PATH": str(libraries / "pkgconfig")}
            return shlex.split(
                self.execute("pkg-config", *options, "plait", settings=search).stdout
            )

        self.assertEqual(ask("--modversion"), [os.environ["TEST_VERSION"]])
        program = self.scratch / "hello"
        build = [COMPILER, *FLAGS, *ask("--cflags"), str(self.hello), "-o", str(program)]
        self.execute(*build, *ask("--libs"))
        self.check_hello(program, libraries, settings={"LD_LIBRARY_PATH": str(libraries)})
        self.execute(*build, "-Wl,-Bstatic", *ask("--static", "--libs"), "-Wl,-Bdynamic")
        self.check_hello(program, None)

    def check_cmake(self, build: Path, source: str, libraries: Path) -> None:
        """`source` is the option that tells the project where Plait is."""
        options = [source, f"-DPROGRAM={self.hello}", f"-DCMAKE_C_COMPILER={COMPILER}"]
        options += [f"-DCMAKE_C_FLAGS={' '.join(['-O0', *FLAGS])}"]
        self.execute(CMAKE, "-S", self.project, "-B", build, *options)
        jobs = str(len(os.sched_getaffinity(0)))
        self.execute(CMAKE, "--build", build, "-j", jobs, "--target", "with_shared", "with_static")
        self.check_hello(build / "with_shared", libraries)
        self.check_hello(build / "with_static", None)
