"""The client and server examples, over shared memory and over TCP."""

import os
import signal
import tempfile
from pathlib import Path

from harness import PROGRAMS, Process, Settings, ToolTest, damage

TRANSPORTS: tuple[Settings, ...] = ({}, {"PLAIT_TRANSPORTS": "tcp"})
LONGEST_VALUE = 215
STORE_ENTRIES = 1024


class ServerTest(ToolTest):
    def serve(self, program: str) -> None:
        self.server = self.start(PROGRAMS / program, "127.0.0.1:0")
        assert self.server.stdout
        announced, port = self.server.stdout.readline().rsplit(" ", 1)
        self.assertEqual(announced, "Listening on port")
        self.address = f"127.0.0.1:{int(port)}"

    def tearDown(self) -> None:
        self.server.send_signal(signal.SIGTERM)
        self.finish(self.server)


class Echo(ServerTest):
    def setUp(self) -> None:
        self.serve("echo_server")

    def client(self, text: str, settings: Settings | None = None) -> Process:
        folder = tempfile.TemporaryDirectory(dir=os.environ["TEST_BUILD"])
        self.addCleanup(folder.cleanup)
        lines = Path(folder.name) / "lines"
        lines.write_text(text)
        command = ('exec "$0" "$1" <"$2"', PROGRAMS / "echo_client", self.address, lines)
        return self.start("sh", "-c", *command, settings=settings)

    def check_echo(self, client: Process, text: str) -> None:
        self.assertTrue(self.finish(client).stdout == text, "the replies differ from the requests")

    def test_clients_at_once_with_every_size_of_request(self) -> None:
        clients = []
        for name, settings in enumerate(TRANSPORTS * 2):
            lines = (" ".join(f"{name}.{i}" for i in range(10**power)) for power in range(6))
            text = "\n".join(lines) + "\n\nthe end"
            clients.append((self.client(text, settings), text))
        for client, text in clients:
            self.check_echo(client, text)

    def test_sleeps_between_clients(self) -> None:
        status = Path(f"/proc/{self.server.pid}/status")
        for settings in TRANSPORTS * 2:
            self.until(lambda: "State:\tS" in status.read_text())
            self.check_echo(self.client("hello\n", settings), "hello\n")

    def test_rejects_another_protocol(self) -> None:
        outcome = self.execute(PROGRAMS / "store_client", self.address, "name", status=1)
        self.assertIn("this server speaks only echo 1", outcome.stderr)

    def test_hangs_up_on_an_overlong_request_and_serves_on(self) -> None:
        for settings in TRANSPORTS:
            outcome = self.finish(self.client("x" * (16 << 20) + "\n", settings), 1)
            self.assertEqual(outcome.stdout, "")
            self.assertIn("closed", outcome.stderr)
            self.check_echo(self.client("hello\n", settings), "hello\n")


class Store(ServerTest):
    def setUp(self) -> None:
        self.serve("store_server")

    def client(self, *arguments: str, settings: Settings | None = None) -> Process:
        return self.start(PROGRAMS / "store_client", self.address, *arguments, settings=settings)

    def lines(self, *arguments: str, settings: Settings | None = None) -> list[str]:
        return self.finish(self.client(*arguments, settings=settings)).stdout.splitlines()

    def test_set_and_get(self) -> None:
        self.assertEqual(self.lines("a", "a=1", "a", "a=x=y", "b="), ["a is not set", "a=1"])
        for settings in TRANSPORTS:
            self.assertEqual(
                self.lines("a", "b", "c", settings=settings), ["a=x=y", "b=", "c is not set"]
            )

    def test_full_table(self) -> None:
        pairs = [f"name{i}={i}" for i in range(STORE_ENTRIES)]
        self.lines(*pairs)
        self.assertIn("the store is full", self.finish(self.client("more=1"), 1).stderr)
        names = [pair.split("=")[0] for pair in pairs[::32]]
        self.assertEqual(self.lines(*names, "more"), [*pairs[::32], "more is not set"])

    def test_limits(self) -> None:
        for argument in ("=1", "n" * 32, "a=" + "v" * (LONGEST_VALUE + 1)):
            self.assertIn(" bytes", self.finish(self.client(argument), 1).stderr)

    def test_torn_read_is_repeated(self) -> None:
        pair = "a=" + "v" * LONGEST_VALUE
        self.lines(pair)
        for settings in TRANSPORTS:
            self.assertEqual(self.lines("a", "a", settings=settings | damage("halve")), [pair] * 2)

    def test_readers_beside_a_writer_see_whole_values(self) -> None:
        pairs = ["a=" + letter * LONGEST_VALUE for letter in "xy"]
        self.lines(pairs[0])
        writer = self.client(*pairs * 200)
        readers = [self.client(*["a"] * 200, settings=settings) for settings in TRANSPORTS]
        for reader in readers:
            lines = self.finish(reader).stdout.splitlines()
            self.assertEqual(len(lines), 200)
            self.assertLessEqual(set(lines), set(pairs))
        self.finish(writer)
