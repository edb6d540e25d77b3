"""The installed tree, moved to another prefix and used from outside the build."""

import os
import re

from consumers import CMAKE, ConsumerTest
from harness import ROOT


class Install(ConsumerTest):
    def setUp(self) -> None:
        super().setUp()
        first = self.scratch / "first"
        self.execute(CMAKE, "--install", os.environ["TEST_BUILD"], "--prefix", first)
        self.prefix = first.rename(self.scratch / "moved")
        self.libraries = self.prefix / os.environ["TEST_LIBDIR"]

    def test_command_has_its_library_page_and_completion(self) -> None:
        command = self.prefix / "bin" / "plait"
        self.execute(command, "info")
        self.assertEqual(self.loaded_plait(command), [self.libraries.resolve()])
        for path in ("man/man1/plait.1", "bash-completion/completions/plait"):
            self.assertTrue((self.prefix / "share" / path).is_file(), path)

    def test_pkg_config(self) -> None:
        self.check_pkg_config(self.libraries)

    def test_find_package(self) -> None:
        source = f"-DCMAKE_PREFIX_PATH={self.prefix}"
        self.check_cmake(self.scratch / "build", source, self.libraries)

    def test_the_docs_show_the_cmake_that_is_tested(self) -> None:
        page = (ROOT / "docs" / "install.md").read_text()
        snippets = re.findall(r"```cmake\n(.*?)```", page, re.DOTALL)
        self.assertTrue(snippets)
        project = " ".join((self.project / "CMakeLists.txt").read_text().split())
        for snippet in snippets:
            self.assertIn(" ".join(snippet.split()), project)
