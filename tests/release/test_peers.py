"""Each earlier release, built from the commit that recorded it, works with this one as its peer."""

import itertools
import os
import shutil
import tempfile
from pathlib import Path

from harness import BRIEFLY, PATIENCE_SECONDS, PLAIT, ROOT, ToolTest, results
from releases import RECORDED

PATIENT = ("--timeout", str(PATIENCE_SECONDS))
TESTS = [f"{kind}-bandwidth" for kind in ("tag", "am", "stream", "put", "get")]
# One for each protocol on either transport.
SIZES = ("8", "4k", "48k", "1m")


class Peers(ToolTest):
    patience_seconds = 600

    def build(self, release: Path) -> Path:
        if not (shutil.which("git") and (ROOT / ".git").exists()):
            self.cannot_run("needs a git checkout")
        git = ("git", "-C", str(ROOT))
        commit = self.execute(*git, "log", "-1", "--format=%H", "--", release / "wire.txt").stdout
        if not commit:
            self.cannot_run(f"the record of {release.name} has not been committed")
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        folder, cmake = Path(scratch.name), os.environ["TEST_CMAKE"]
        self.execute(*git, "archive", "--output", folder / "tree.tar", commit.strip())
        self.execute("tar", "-xf", folder / "tree.tar", "-C", folder)
        compiler = f"-DCMAKE_C_COMPILER={os.environ['TEST_COMPILER']}"
        self.execute(
            cmake, "-S", folder, "-B", folder / "build", "-DCMAKE_BUILD_TYPE=None", compiler
        )
        jobs = str(len(os.sched_getaffinity(0)))
        self.execute(cmake, "--build", folder / "build", "--target", "plait_cli", "-j", jobs)
        return folder / "build/bin/plait"

    def measure(self, server: Path, client: Path, *arguments: str) -> None:
        listening = self.start(server, "perf", "--listen", "127.0.0.1:0", *PATIENT)
        assert listening.stderr
        place = listening.stderr.readline().split()[-1]
        options = ("--connect", place, "--verify", "--json", *BRIEFLY, *PATIENT)
        self.assertTrue(results(self.execute(client, "perf", *options, *arguments)))
        self.finish(listening)

    def test_either_may_be_the_server(self) -> None:
        self.assertTrue(RECORDED)
        for old in map(self.build, RECORDED):
            for sides, transport, size, test in itertools.product(
                ((old, PLAIT), (PLAIT, old)), ("shm", "tcp"), SIZES, TESTS
            ):
                self.measure(*sides, test, "--transport", transport, "--size", size)
