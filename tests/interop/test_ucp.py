"""The client and server in ucp/, which must tell the same story on Plait as on UCX."""

import signal
from collections.abc import Callable
from pathlib import Path

from harness import PLAIT, Process
from jobs import TRANSPORTS, InteropTest, Job

SIZES = (1, 1001, 40003, 3000017)
STREAM = [f"stream: {size} bytes" for size in SIZES]


def letters(sign: int) -> list[str]:
    return [
        f"active message {sign * seed}: {size} bytes, {'fetched' if seed == 4 else 'attached'}"
        for seed, size in enumerate(SIZES, 1)
    ]


POLITE_CLIENT = ["woken by another thread", *STREAM, *letters(-1), "closed: Success"]
SERVER = [
    "client 1 knocks",
    "client 2 knocks",
    *STREAM,
    *letters(1),
    "error callback: peer gone",
    "client 3 knocks",
    STREAM[0],
    "error callback: peer gone",
    "the pending read failed",
]


class ClientAndServer(InteropTest):
    def setUp(self) -> None:
        super().setUp()
        self.server = self.built("ucp_server", "libucx-dev")
        self.client = self.built("ucp_client", "libucx-dev")

    def play(self, start: Callable[..., Process], finish: Callable[[Process], str]) -> None:
        """`finish` ends the two processes that exchange the bulk of the data."""
        server = start(self.server)
        assert server.stdout
        # The server prints no more until a client knocks, so nothing else is buffered.
        port = server.stdout.readline().strip()
        if not port.isdigit():
            self.fail(f"no port: {port}{self.finish(server).stdout}")

        refusal = self.finish(start(self.client, "unwelcome", port))
        self.assertEqual(refusal.stdout, "error callback: rejected\n")
        self.assertEqual(finish(start(self.client, "polite", port)).splitlines(), POLITE_CLIENT)
        self.finish(start(self.client, "doomed", port), -signal.SIGKILL)
        self.assertEqual(finish(server).splitlines(), SERVER)
        silence = self.finish(start(self.client, "unwelcome", port))
        self.assertEqual(silence.stdout, "error callback: unreachable\n")

    def play_on_plait(self, transport: str) -> None:
        jobs: dict[Process, Job] = {}

        def start(*command: str | Path) -> Process:
            # Nothing of UCX's that allocates is called, so leaks are looked for.
            leaks = {"ASAN_OPTIONS": "detect_leaks=1"}
            job = self.start_job(PLAIT, "run", *command, transport=transport, settings=leaks)
            jobs[job.process] = job
            return job.process

        def finish(process: Process) -> str:
            # A listener is called over TCP, whatever carries the connection afterwards.
            return self.finish_job(jobs[process], 1, 4 * sum(SIZES), stray_bytes=8192).stdout

        self.play(start, finish)

    def test_on_plait(self) -> None:
        for transport in TRANSPORTS:
            with self.subTest(transport=transport):
                self.play_on_plait(transport)

    def test_on_ucx(self) -> None:
        # UCX's hooks in the allocator do not get on with AddressSanitizer's.
        settings = {"UCX_TLS": "tcp", "UCX_MEM_EVENTS": "no", "ASAN_OPTIONS": "detect_leaks=0"}
        # Its log goes to standard output otherwise.
        settings["UCX_LOG_FILE"] = "stderr"
        self.play(
            lambda *command: self.start(*command, settings=settings),
            lambda process: self.finish(process).stdout,
        )
