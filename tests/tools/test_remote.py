"""`plait perf --listen` and `--connect`, and `plait info --connect`, over loopback."""

import json
import os
import signal
import socket
from typing import Any

from harness import BRIEFLY, PATIENCE_SECONDS, PLAIT, Process, Settings, ToolTest, damage, results

BAD_GREETINGS = {
    b"": "closed the control channel",
    b"GET / HTTP/1.0\r\n": "not plait perf",
    b"x" * 3000: "overlong line",
    b"plait-perf 999 plait:abc\n": "versions 1 and 999",
    b"plait-perf 1 plait:abc\n": "bad address",
    b"threads 65\n": "a pool has 1 to 64",
    b"plait-perf 1\n": "bad address",
    b"fail out of \x1b[2Jluck\n": "the other side failed: out of  [2Jluck",
}

BAD_REQUESTS = {
    b"dance\n": "unknown request 'dance'",
    b"run bogus 8 1 0 1\n": "no test 'bogus'",
    b"run tag-latency 8\n": "malformed request",
    b"run tag-latency 8 0 0 1\n": "malformed request",
    b"run tag-latency 8 1 0 0\n": "malformed request",
    b"run tag-latency 8 1 0 1 more\n": "malformed request",
    b"run atomic-latency 8 1 0 1 cuda\n": "malformed request",
    b"run put-latency 0 1 0 1\n": "malformed request",
    b"run atomic-latency 16 1 0 1\n": "malformed request",
    b"run tag-latency 18446744073709551615 1 0 1\n": "more memory",
}

PATIENT = ("--timeout", str(PATIENCE_SECONDS))


def columns(rows: list[dict[str, Any]], *names: str) -> list[tuple[Any, ...]]:
    return [tuple(row[name] for name in names) for row in rows]


class Remote(ToolTest):
    def listen(self, host: str, *arguments: str) -> tuple[Process, int]:
        server = self.start(PLAIT, "perf", "--listen", f"{host}:0", *arguments)
        assert server.stderr
        announced, port = server.stderr.readline().rsplit(":", 1)
        self.assertEqual(announced, f"Listening on {host}")
        return server, int(port)

    def connect(self, name: str, *arguments: str, settings: Settings | None = None) -> Process:
        command = ("perf", "--connect", name, "--json", *BRIEFLY, *arguments)
        return self.start(PLAIT, *command, settings=settings)

    def own_socket(self, own: socket.socket) -> socket.socket:
        own.settimeout(PATIENCE_SECONDS)
        self.addCleanup(own.close)
        return own

    def mock_server(self) -> tuple[socket.socket, str]:
        listener = self.own_socket(socket.create_server(("127.0.0.1", 0)))
        return listener, f"127.0.0.1:{listener.getsockname()[1]}"

    def check_run(self, host: str, transport: str, *arguments: str) -> None:
        server, port = self.listen(host)
        client = self.connect(f"{host}:{port}", "--size", "100k", "--verify", *arguments)
        self.assertEqual(
            [(row["test"], row["transport"], row["bytes"]) for row in results(self.finish(client))],
            [("tag-latency", transport, 102400), ("tag-bandwidth", transport, 102400)],
        )
        self.finish(server)

    def test_ipv4(self) -> None:
        self.check_run("127.0.0.1", "tcp", "--transport", "tcp")

    def test_ipv6(self) -> None:
        try:
            socket.create_server(("::1", 0), family=socket.AF_INET6).close()
        except OSError as error:
            self.cannot_run(f"no IPv6 on loopback: {error}")
        self.check_run("[::1]", "tcp", "--transport", "tcp")

    def test_library_chooses_the_transport(self) -> None:
        self.check_run("127.0.0.1", "shm")

    def test_the_listening_side_follows_the_clients_threads(self) -> None:
        server, port = self.listen("127.0.0.1")
        arguments = ("put-bandwidth", "--threads", "2", "--size", "8", "--verify")
        [row] = results(self.finish(self.connect(f"127.0.0.1:{port}", *arguments)))
        self.assertEqual(row["threads"], 2)
        self.finish(server)

    def test_no_common_transport(self) -> None:
        server, port = self.listen("127.0.0.1", "--transport", "tcp")
        client = self.connect(f"127.0.0.1:{port}", "--transport", "shm")
        self.assertRegex(self.finish(client, 1).stderr, "the other side failed: .*shm")
        self.finish(server, 1)

    def test_both_sides_report_a_difference(self) -> None:
        server, port = self.listen("127.0.0.1")
        client = self.connect(f"127.0.0.1:{port}", "--verify", settings=damage("flip 0"))
        for side in (client, server):
            self.assertIn("message 1 differs at byte 0", self.finish(side, 1).stderr)

    def test_killed_client(self) -> None:
        server, port = self.listen("127.0.0.1")
        client = self.connect(f"127.0.0.1:{port}", "--transport", "tcp", "--time", "0.1")
        assert client.stdout
        client.stdout.readline()
        client.kill()
        self.assertIn("lost the other side", self.finish(server, 1).stderr)

    def test_nobody_listening(self) -> None:
        reserved = self.own_socket(socket.socket())
        reserved.bind(("127.0.0.1", 0))
        client = self.connect(f"127.0.0.1:{reserved.getsockname()[1]}", "--timeout", "0.1")
        self.assertIn("Connection refused", self.finish(client, 1).stderr)

    def test_port_in_use(self) -> None:
        outcome = self.execute(PLAIT, "perf", "--listen", self.mock_server()[1], status=1)
        self.assertIn("Address already in use", outcome.stderr)

    def test_silent_server(self) -> None:
        client = self.connect(self.mock_server()[1], "--timeout", "0.1")
        self.assertIn("silent for 0.1 s", self.finish(client, 1).stderr)

    def test_silent_client(self) -> None:
        server, port = self.listen("127.0.0.1", "--timeout", "0.1")
        self.own_socket(socket.create_connection(("127.0.0.1", port)))
        self.assertIn("silent for 0.1 s", self.finish(server, 1).stderr)

    def check_refusals(self, cases: dict[bytes, str], preamble: bytes = b"") -> None:
        for sent, complaint in cases.items():
            with self.subTest(sent[:50]):
                server, port = self.listen("127.0.0.1")
                channel = self.own_socket(socket.create_connection(("127.0.0.1", port)))
                channel.sendall(preamble + sent)
                if not sent:
                    channel.close()
                self.assertIn(complaint, self.finish(server, 1).stderr)

    def test_bad_greetings(self) -> None:
        self.check_refusals(BAD_GREETINGS)

    def test_bad_requests(self) -> None:
        # A real client, left waiting for an answer, lends its greeting and its live address.
        listener, name = self.mock_server()
        self.connect(name, "--timeout", str(PATIENCE_SECONDS))
        with self.own_socket(listener.accept()[0]).makefile("rb") as lines:
            self.check_refusals(BAD_REQUESTS, preamble=lines.readline())

    def examine(self, settings: Settings, *arguments: str) -> str:
        """`plait info --connect`, after which the listening side ends well and says nothing."""
        server, port = self.listen("127.0.0.1", *PATIENT)
        command = ("info", "--connect", f"127.0.0.1:{port}", *PATIENT, *arguments)
        outcome = self.execute(PLAIT, *command, settings=settings)
        self.assertEqual(outcome.stderr + self.finish(server).stderr, "")
        return outcome.stdout

    def test_info_shows_shared_memory_and_what_it_beat(self) -> None:
        report = json.loads(self.examine({"PLAIT_SHM_DIRECT": "off"}, "--json"))
        self.assertEqual(columns(report["lanes"], "transport", "state"), [("shm", "main")])
        rejected = columns(report["rejected"], "transport", "reason")
        self.assertIn(("tcp", "memory is faster"), rejected)
        self.assertEqual({transport for transport, _ in rejected}, {"self", "tcp", "verbs"})
        self.assertEqual(
            columns(report["protocols"], "name", "min", "max"),
            [
                ("inline", 0, 48),
                ("eager", 49, 8448),
                ("fragments", 8449, 65536),
                ("rendezvous", 65537, None),
            ],
        )
        self.assertIn("PLAIT_SHM_DIRECT is off", report["detour"])

    def test_info_shows_tcp_and_why(self) -> None:
        settings = {"PLAIT_TRANSPORTS": "tcp", "PLAIT_RENDEZVOUS_THRESHOLD": "1k"}
        report = json.loads(self.examine(settings, "--json"))
        [lane] = report["lanes"]
        self.assertEqual(columns([lane], "transport", "device", "state"), [("tcp", "lo", "main")])
        self.assertNotIn((lane["remote"],), columns(report["rejected"], "remote"))
        self.assertEqual(
            columns(report["protocols"], "name", "min", "max"),
            [
                ("inline", 0, 48),
                ("eager", 49, 1023),
                ("rendezvous", 1024, 1048575),
                ("lent-rendezvous", 1048576, None),
            ],
        )
        self.assertRegex(
            self.examine(settings | {"PLAIT_TCP_ZERO_COPY": "off"}),
            r"(?s)^Lanes\n  main +tcp/lo to \S+:\d+\n\nRejected\n"
            r".*  shm: PLAIT_TRANSPORTS leaves it out here\n"
            r".*  eager +49 to 1023\n  rendezvous +1024 and more\n\nDetour\n  shared memory is not",
        )

    def test_info_with_no_common_transport(self) -> None:
        server, port = self.listen("127.0.0.1", "--transport", "tcp", *PATIENT)
        command = (PLAIT, "info", "--connect", f"127.0.0.1:{port}", *PATIENT)
        # A bad setting leaves the listening side for the next client.
        self.execute(*command, status=2, settings={"PLAIT_TRANSPORTS": "pigeon"})
        outcome = self.execute(*command, status=1, settings={"PLAIT_TRANSPORTS": "shm"})
        self.assertRegex(outcome.stderr, "the other side failed: .*shm: PLAIT_TRANSPORTS")
        self.assertEqual(outcome.stdout, "")
        self.finish(server, 1)

    def test_info_with_a_silent_server(self) -> None:
        command = ("info", "--connect", self.mock_server()[1], "--timeout", "0.1")
        self.assertIn("silent for 0.1 s", self.execute(PLAIT, *command, status=1).stderr)

    def test_info_shows_which_lane_did_not_answer(self) -> None:
        # A real client lends its greeting, and is then stopped.
        listener, name = self.mock_server()
        lender = self.connect(name, "--transport", "tcp", *PATIENT)
        with self.own_socket(listener.accept()[0]).makefile("rb") as lines:
            greeting = lines.readline()
        lender.send_signal(signal.SIGSTOP)
        os.waitpid(lender.pid, os.WUNTRACED)
        client = self.start(PLAIT, "info", "--connect", name, "--timeout", "3", "--json")
        self.own_socket(listener.accept()[0]).sendall(greeting)
        outcome = self.finish(client, 1)
        self.assertIn("no lane came up in 3.0 s", outcome.stderr)
        report = json.loads(outcome.stdout)
        self.assertEqual(report["lanes"] + report["protocols"], [])
        self.assertIn(("tcp", "no answer came"), columns(report["rejected"], "transport", "reason"))
