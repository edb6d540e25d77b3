"""The help, the version, and what bad arguments get."""

import os
import re

from harness import PLAIT, ROOT, ToolTest

BAD_ARGUMENTS = {
    "": "name a command",
    "bogus": "unknown command 'bogus'",
    "--version info": "unexpected argument 'info'",
    "info --js": "unknown argument '--js'",
    "info --conn": "unknown argument '--conn'",
    "perf --siz 8": "unknown option '--siz'",
    "perf --siz=8": "unknown option '--siz=8'",
    "info --bogus": "'--bogus'",
    "info --size 8": "unknown argument '--size'",
    "info node1:4000": "unknown argument 'node1:4000'",
    "info --connect": "--connect needs a value",
    "info --connect 4000": "--connect takes",
    "info --connect 127.0.0.1:4000 --timeout 0": "--timeout takes seconds",
    "info --timeout 1": "--timeout needs --connect",
    "run": "name a command to run",
    "run --": "name a command to run",
    "run --bogus true": "unknown option '--bogus'",
    "perf bogus": "'bogus'; the tests are tag-latency, tag-bandwidth",
    "perf tag-latency tag-bandwidth": "at most one test",
    "perf --bogus": "unknown option '--bogus'",
    "perf -x": "unknown option '-x'",
    "perf --json=yes": "'--json=yes'",
    "perf --size": "--size needs a value",
    "perf --size huge": "'huge'",
    "perf --size -1": "'-1'",
    "perf atomic-latency --size 16": "takes a size of 4 or 8 bytes, not 16",
    "perf put-latency --size 0": "takes a size of at least 1 byte, not 0",
    "perf --transport pigeon": "pigeon",
    "perf --devices absent0": "absent0",
    "perf --devices=": "--devices needs a list",
    "perf --transport=": "--transport needs a name",
    "perf --memory rocm": "--memory takes host, cuda or cuda-managed",
    "perf --memory cuda,": "not 'cuda,'",
    "perf --memory host,host,host": "not 'host,host,host'",
    "perf put-latency --memory host,cuda": "put-latency needs the host's memory",
    "perf --transport self --memory cuda,host": "one kind of memory",
    "perf --window 0": "from 1 to 65536",
    "perf --window 65537": "from 1 to 65536",
    "perf --window 4x": "'4x'",
    "perf barrier --ranks 0": "from 1 to 256",
    "perf barrier --ranks 257": "from 1 to 256",
    "perf barrier --size 8": "takes a size of 0 bytes, not 8",
    "perf allreduce --size 6": "takes a size of a multiple of 4 bytes, not 6",
    "perf allreduce --transport pigeon": "pigeon",
    "perf alltoall --connect 127.0.0.1:4000": "use mpirun",
    "perf tag-latency --ranks 2": "--ranks is for barrier",
    "perf put-bandwidth --threads 0": "from 1 to 64",
    "perf put-bandwidth --threads 65": "from 1 to 64",
    "perf --threads 2": "needs a bandwidth test",
    "perf put-latency --threads 2": "needs a bandwidth test",
    "perf put-bandwidth --threads 2 --memory host,cuda": "the host's memory",
    "perf --time 0": "--time takes seconds",
    "perf --time nan": "--time takes seconds",
    "perf --timeout -1": "--timeout takes seconds",
    "perf --listen 127.0.0.1:65536": "--listen takes",
    "perf --connect 127.0.0.1": "--connect takes",
    "perf --connect 4000": "--connect takes",
    "perf --connect 127.0.0.1:0": "--connect takes",
    "perf --connect ::1:4000": "[IPV6]:PORT",
    "perf --listen 127.0.0.1:0 --connect 127.0.0.1:4000": "not both",
    "perf --listen 127.0.0.1:0 --transport self": "self has no other side",
}


class Arguments(ToolTest):
    def test_version(self) -> None:
        version = os.environ["TEST_VERSION"]
        self.assertEqual(self.execute(PLAIT, "--version").stdout, f"plait {version}\n")

    def test_help_after_a_command(self) -> None:
        text = self.execute(PLAIT, "--help").stdout
        self.assertIn("Examples:", text)
        self.assertEqual(self.execute(PLAIT, "perf", "-h").stdout, text)

    def test_help_and_manual_name_every_test_and_the_same_options(self) -> None:
        text = self.execute(PLAIT, "--help").stdout
        manual = (ROOT / "docs" / "command-line.md").read_text()
        option = re.compile(r"--[a-z]+")
        self.assertEqual(set(option.findall(text)), set(option.findall(manual)))
        complaint = self.execute(PLAIT, "perf", "bogus", status=2).stderr.splitlines()[0]
        for test in complaint.split("the tests are ")[1].split(", "):
            self.assertIn(f"\n  {test} ", text)
            self.assertIn(f"`{test}`", manual)

    def test_bad_arguments(self) -> None:
        for arguments, complaint in BAD_ARGUMENTS.items():
            with self.subTest(arguments):
                outcome = self.execute(PLAIT, *arguments.split(), status=2)
                self.assertIn(complaint, outcome.stderr)
                self.assertEqual(outcome.stdout, "")

    def test_output_that_cannot_be_written(self) -> None:
        outcome = self.execute("sh", "-c", '"$0" --version >/dev/full', PLAIT, status=1)
        self.assertIn("write", outcome.stderr)
