"""Running the programs under measurement, each within a deadline."""

import argparse
import os
import re
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PATIENCE_SECONDS = 60

Settings = dict[str, str]
Command = Sequence[object]


class RunError(Exception):
    """A program under measurement did not give a result."""


class Process:
    def __init__(self, command: Command, settings: Settings, log: Path) -> None:
        self.words, self.log = list(map(str, command)), log
        with log.open("w") as output, log.with_suffix(".errors").open("w") as errors:
            self.child = subprocess.Popen(
                self.words,
                env={**os.environ, **settings},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
                start_new_session=True,
            )

    def failure(self, what: str) -> RunError:
        printed = self.log.read_text() + self.log.with_suffix(".errors").read_text()
        return RunError(f"{' '.join(self.words)} {what}:\n{printed}")

    def finish(self, seconds: float) -> str:
        """Waits for what should take about that long, and returns what it printed."""
        patience = PATIENCE_SECONDS + 10 * seconds
        ended = os.pidfd_open(self.child.pid)  # A wait with a timeout polls, and would disturb it.
        try:
            if not select.select([ended], [], [], patience)[0]:
                raise self.failure(f"did not end within {patience:.0f} s")
        finally:
            os.close(ended)
        if self.child.wait() != 0:
            raise self.failure(f"failed with status {self.child.returncode}")
        return self.log.read_text()

    def await_listening(self, port: int) -> None:
        """Watches the kernel's table: a server would take a trial connection for its client."""
        listening = f":{port:04X} 00000000:0000 0A "
        deadline = time.monotonic() + PATIENCE_SECONDS
        while listening not in Path("/proc/self/net/tcp").read_text():
            if self.child.poll() is not None or time.monotonic() > deadline:
                raise self.failure("did not start listening")
            time.sleep(0.002)


@contextmanager
def started(command: Command, settings: Settings) -> Iterator[Process]:
    """If it is still running at the end, it is ended, along with its children."""
    with tempfile.TemporaryDirectory() as folder:
        process = Process(command, settings, Path(folder, "output"))
        try:
            yield process
        finally:
            # A launcher needs the chance to end its ranks, which have groups of their own.
            for ending in (signal.SIGTERM, signal.SIGKILL):
                if process.child.poll() is None:
                    os.killpg(process.child.pid, ending)
                    with suppress(subprocess.TimeoutExpired):
                        process.child.wait(5)


def output_of(command: Command, seconds: float = 0, settings: Settings | None = None) -> str:
    with started(command, settings or {}) as process:
        return process.finish(seconds)


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def forward(listener: socket.socket, port: int) -> None:
    with (
        suppress(OSError),
        listener.accept()[0] as client,
        socket.create_connection(("127.0.0.1", port)) as server,
    ):
        others = {client: server, server: client}
        for one in others:
            one.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while True:
            for ready in select.select(list(others), [], [])[0]:
                if not (data := ready.recv(65536)):
                    return
                ready.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
                others[ready].sendall(data)


@contextmanager
def hastened(port: int) -> Iterator[int]:
    """Another port, which leads one connection to that one, and acknowledges everything at once.

    ucx_perftest's control connection otherwise waits for two delayed acknowledgements, or 90 ms,
    before each test. It is silent during a test, and so is this.
    """
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=forward, args=(listener, port), daemon=True).start()
        try:
            yield listener.getsockname()[1]
        finally:
            listener.shutdown(socket.SHUT_RDWR)


def version_in(report: str) -> str:
    number = re.search(r"\d+\.\d+(\.\d+)?", report)
    return number[0] if number else "of unknown version"


def prefix(text: str) -> Path:
    """For argparse: a build folder, or where a library is installed."""
    if not Path(text, "lib").is_dir():
        raise argparse.ArgumentTypeError(f"{text} has no lib/")
    return Path(text).resolve()


def changed_settings() -> list[str]:
    prefixes = ("PLAIT_", "UCX_", "UCC_", "OMPI_MCA_", "MPIR_CVAR_", "FI_")
    return sorted(f"{key}={text}" for key, text in os.environ.items() if key.startswith(prefixes))


def print_settings() -> None:
    for setting in changed_settings():
        print(f"Not a default setting: {setting}")


def run(benchmark: Callable[[], None]) -> None:
    try:
        benchmark()
    except (OSError, RunError) as error:
        sys.exit(f"{Path(sys.argv[0]).name}: {error}")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
