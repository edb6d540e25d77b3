"""Every UCP test that Debian's ucx_perftest lists."""

import itertools
import re
import socket
from pathlib import Path

from harness import PLAIT
from jobs import TRANSPORTS, InteropTest

ITERATIONS = 20
ATOMICS = {"ucp_add", "ucp_fadd", "ucp_swap", "ucp_cswap"}
VARIANTS = [
    "tag_bw -D iov,iov -s 16,48,8192",
    "tag_lat -C -U -s 1000",
    "tag_lat -I -E sleep -s 1000",
    "tag_bw -e -M multi -s 1000",
    "stream_bw -r recv_data -s 1000",
    "ucp_am_bw -H 64 -s 1000",
]


def is_listening(port: int) -> bool:
    """Connecting to find out would use up the server's only connection."""
    rows = [line.split() for line in Path("/proc/self/net/tcp").read_text().splitlines()[1:]]
    return any(row[1].endswith(f":{port:04X}") and row[3] == "0A" for row in rows)


class Perftest(InteropTest):
    def setUp(self) -> None:
        super().setUp()
        self.program = self.installed("ucx_perftest", "ucx-utils")

    def listed_tests(self) -> list[str]:
        usage = self.start(self.program, "-h").communicate(timeout=60)[0]
        return re.findall(r"^ *(\w+) - UCP ", usage, re.MULTILINE)

    def reserve_port(self) -> int:
        """The server can bind it too, but the kernel gives it to nobody else."""
        holder = socket.socket()
        self.addCleanup(holder.close)
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        return int(holder.getsockname()[1])

    def measure(self, transport: str, options: str) -> None:
        """The options end with the sizes."""
        port = self.reserve_port()
        line = (PLAIT, "run", "--", self.program, "-p", str(port))
        server = self.start_job(*line, transport=transport)
        self.until(lambda: is_listening(port) or server.process.poll() is not None)
        counts = ("-n", str(ITERATIONS), "-w", "2", "-f", "-v")
        client = self.start_job(
            *line, "127.0.0.1", *counts, "-t", *options.split(), transport=transport
        )
        payload = ITERATIONS * sum(int(size) for size in options.split()[-1].split(","))
        self.assertRegex(self.finish_job(client, 1, payload).stdout, rf"(?m)^ *{ITERATIONS},")
        self.finish(server.process)

    def test_every_test(self) -> None:
        tests = self.listed_tests()
        self.assertGreaterEqual(len(tests), 15, tests)
        for transport, test in itertools.product(TRANSPORTS, tests):
            for size in (4, 8) if test in ATOMICS else (8, 1_000_000):
                with self.subTest(transport=transport, test=test, size=size):
                    self.measure(transport, f"{test} -s {size}")

    def test_options(self) -> None:
        for transport, options in itertools.product(TRANSPORTS, VARIANTS):
            with self.subTest(transport=transport, options=options):
                self.measure(transport, options)
