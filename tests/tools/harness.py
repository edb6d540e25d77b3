"""What the tests of the tools share: where things are, and running them within a deadline."""

import json
import os
import re
import subprocess
import time
import unittest
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = Path(os.environ["TEST_BUILD"]) / "bin"
PLAIT = PROGRAMS / "plait"
DROP_IN = PROGRAMS.parent / "lib" / "plait" / "libucp.so.0"
PATIENCE_SECONDS = int(os.environ.get("TEST_PATIENCE", "60"))
BRIEFLY = ("--time", "0.005")

Settings = dict[str, str]
Process = subprocess.Popen[str]
Outcome = subprocess.CompletedProcess[str]


def results(outcome: Outcome) -> list[dict[str, Any]]:
    return [json.loads(line) for line in outcome.stdout.splitlines()]


def damage(how: str) -> Settings:
    """The environment in which damage.c spoils a message."""
    return {
        "DAMAGE": how,
        "LD_PRELOAD": os.environ["TEST_DAMAGE"],
        "ASAN_OPTIONS": "verify_asan_link_order=0",
    }


def has_ended(process: int) -> bool:
    try:
        return "State:\tZ" in Path(f"/proc/{process}/status").read_text()
    except OSError:
        return True


def children_of(parent: int) -> list[int]:
    children = []
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            if f"\nPPid:\t{parent}\n" in (folder / "status").read_text():
                children.append(int(folder.name))
        except OSError:
            continue
    return children


class ToolTest(unittest.TestCase):
    patience_seconds = PATIENCE_SECONDS

    def start(self, *command: str | Path, settings: Settings | None = None) -> Process:
        """Starts a program with default settings, on loopback. It does not outlive the test."""
        inherited = {key: text for key, text in os.environ.items() if not key.startswith("PLAIT_")}
        process = subprocess.Popen(
            command,
            env={**inherited, "PLAIT_DEVICES": "lo", **(settings or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def finish(self, process: Process, status: int = 0) -> Outcome:
        """Waits until the process, and any child that shares its output, has gone."""
        stdout, stderr = process.communicate(timeout=self.patience_seconds)
        self.assertEqual(process.returncode, status, f"{process.args!r}\n{stdout}{stderr}")
        # A sanitizer's exit status is that of an ordinary failure.
        self.assertNotRegex(stderr, "Sanitizer|runtime error")
        return subprocess.CompletedProcess(process.args, status, stdout, stderr)

    def execute(
        self, *command: str | Path, status: int = 0, settings: Settings | None = None
    ) -> Outcome:
        return self.finish(self.start(*command, settings=settings), status)

    def for_foreign_programs(self) -> Settings:
        """What a program that was built without the sanitizers needs to load the drop-in."""
        if not DROP_IN.exists():
            self.cannot_run("needs the drop-in, and so libucx-dev")
        if "address" not in os.environ["TEST_SANITIZE"]:
            return {}
        runtime = re.search(r"=> (\S*/libasan\S*)", self.execute("ldd", PLAIT).stdout)
        if not runtime:
            self.cannot_run("needs AddressSanitizer as a shared library, as gcc has it")
        return {"LD_PRELOAD": runtime[1], "ASAN_OPTIONS": "detect_leaks=0"}

    def until(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            self.assertLess(time.monotonic(), deadline, "waited in vain")
            time.sleep(0.005)

    def cannot_run(self, reason: str) -> NoReturn:
        if os.environ.get("CI") == "true":
            self.fail(f"cannot run in CI: {reason}")
        self.skipTest(reason)
