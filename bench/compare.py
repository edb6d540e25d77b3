#!/usr/bin/env python3
"""Runs `plait perf` and ucx_perftest in turn, pinned, and prints a Markdown table.

A machine's speed drifts from run to run, so each round runs every program once, and the ratio
quoted is the median of the rounds' own ratios. Both programs report the mean over a whole run.
"""

import argparse
import csv
import json
import os
import re
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

UCX_TESTS = {
    "tag-latency": "tag_lat",
    "tag-bandwidth": "tag_bw",
    "am-latency": "ucp_am_lat",
    "am-bandwidth": "ucp_am_bw",
    "stream-bandwidth": "stream_bw",
    "put-latency": "ucp_put_lat",
    "put-bandwidth": "ucp_put_bw",
    "get-bandwidth": "ucp_get",
    "atomic-latency": "ucp_fadd",
}
# What ucx_perftest has in flight by default. Both programs get these unless a row names a window.
WINDOWS = {"put-bandwidth": 32, "get-bandwidth": 1}
UCX_SETTINGS = {
    "shm": {"UCX_TLS": "sm,self"},
    "tcp": {"UCX_TLS": "tcp", "UCX_NET_DEVICES": "lo"},
    "verbs": {"UCX_TLS": "rc"},
}
PATIENCE_SECONDS = 60
TRIAL_SHARE = 1 / 32  # Small, since UCX may be a hundred times slower on a row.
RATE_BYTES_MAX = 1024  # Up to this size a stream is quoted in messages, above it in bytes.


class RunError(Exception):
    """A program under measurement did not give a result."""


@dataclass(frozen=True)
class Row:
    test: str
    transport: str
    size: str
    window: int | None = None  # None leaves each program its default.
    card: str | None = None  # The RDMA port of a verbs row.

    @property
    def is_latency(self) -> bool:
        return self.test.endswith("-latency")

    @property
    def messages_per_iteration(self) -> int:
        """An atomic's round trip counts as one message, and a ping-pong's as two."""
        return 2 if self.is_latency and self.test != "atomic-latency" else 1


ROWS = {
    "shm-latency": Row("tag-latency", "shm", "8"),
    "shm-rate": Row("tag-bandwidth", "shm", "8"),
    "shm-bandwidth": Row("tag-bandwidth", "shm", "1MiB"),
    "tcp-latency": Row("tag-latency", "tcp", "8"),
    "tcp-rate": Row("tag-bandwidth", "tcp", "8", window=64),
    "tcp-bandwidth": Row("tag-bandwidth", "tcp", "1MiB"),
}
OPERATIONS = [
    Row(test, transport, size, WINDOWS.get(test))
    for test in UCX_TESTS
    if not test.startswith("tag-")
    for transport in ("shm", "tcp")
    for size in (["8"] if test == "atomic-latency" else ["8", "1MiB"])
]


def output_of(command: list[str], seconds: float, environment: dict[str, str] | None = None) -> str:
    """Runs a command that should take about `seconds`, and returns what it printed."""
    done = subprocess.run(
        command,
        env=environment,
        capture_output=True,
        text=True,
        timeout=PATIENCE_SECONDS + 10 * seconds,
        check=False,
    )
    if done.returncode != 0:
        raise RunError(f"{' '.join(command)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def run_plait(program: str, row: Row, seconds: float) -> tuple[int, float]:
    """Returns the size in bytes and the messages per second. The program pins itself."""
    command = [program, "perf", row.test, "--transport", row.transport, "--size", row.size]
    command += ["--time", str(seconds), "--json"]
    if row.window:
        command += ["--window", str(row.window)]
    if row.card:
        command += ["--devices", f"lo,{row.card}"]
    result = json.loads(output_of(command, seconds))
    return result["bytes"], result["msg_per_s"]


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def await_listener(server: subprocess.Popen[bytes], port: int) -> None:
    """Watches the kernel's table: the server would take a trial connection for its client."""
    listening = f":{port:04X} 00000000:0000 0A "
    deadline = time.monotonic() + PATIENCE_SECONDS
    while listening not in Path("/proc/net/tcp").read_text():
        if server.poll() is not None or time.monotonic() > deadline:
            raise RunError(f"{server.args!r} did not start listening")
        time.sleep(0.002)


def run_ucx(program: str, row: Row, size: int, expected_rate: float, seconds: float) -> float:
    """Returns the messages per second, on the CPUs that `plait perf` gives its two sides."""
    iterations = max(10, round(expected_rate * seconds / row.messages_per_iteration))
    cpus = sorted(os.sched_getaffinity(0))[:2]
    environment = {**os.environ, **UCX_SETTINGS[row.transport]}
    if row.card:
        environment["UCX_NET_DEVICES"] = row.card
    port = free_port()
    serve = [program, "-p", str(port), "-c", str(cpus[0])]
    command = [program, "127.0.0.1", "-p", str(port), "-c", str(cpus[-1]), "-f", "-v"]
    command += ["-t", UCX_TESTS[row.test], "-s", str(size)]
    command += ["-n", str(iterations), "-w", str(iterations // 8 + 1)]
    if row.window:
        command += ["-O", str(row.window)]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(serve, env=environment, stdout=quiet, stderr=quiet) as server:
        try:
            await_listener(server, port)
            output = output_of(command, seconds, environment)
            server.wait(PATIENCE_SECONDS)
        finally:
            server.kill()
    lines = [line for line in output.splitlines() if line.count(",") >= 7]
    for result in csv.DictReader(lines):
        return float(result["overall_mr"])
    raise RunError(f"{' '.join(command)} printed no result:\n{output}")


@dataclass
class Samples:
    """Messages per second, one for each round."""

    size: int
    plait: list[float]
    ucx: list[list[float]]


def measure(row: Row, options: argparse.Namespace) -> Samples:
    """ucx_perftest takes a count. Plait's rate sizes a short trial, and its own runs the rest."""
    size, rate = run_plait(options.plait, row, 0.01)
    trials = [
        run_ucx(program, row, size, rate * TRIAL_SHARE, options.time) for program in options.ucx
    ]
    samples = Samples(size, [], [[] for _ in options.ucx])
    for _ in range(options.rounds):
        samples.plait.append(run_plait(options.plait, row, options.time)[1])
        for program, trial, rates in zip(options.ucx, trials, samples.ucx, strict=True):
            expected = statistics.median(rates or [trial])
            rates.append(run_ucx(program, row, size, expected, options.time))
    return samples


def figure(row: Row, size: int, rate: float) -> str:
    if row.is_latency:
        return f"{1e6 / rate:.3f} us"
    if size <= RATE_BYTES_MAX:
        return f"{rate / 1e6:.3g} M/s"
    return f"{rate * size / 2**20:,.0f} MiB/s"


def cells(row: Row, samples: Samples) -> list[str]:
    faster = max(samples.ucx, key=statistics.median)
    ratios = [
        theirs / ours if row.is_latency else ours / theirs
        for ours, theirs in zip(samples.plait, faster, strict=True)
    ]
    size = f"{row.size} B" if row.size.isdigit() else row.size
    window = f", {row.window} in flight" if row.window else ""
    medians = [statistics.median(rates) for rates in (samples.plait, *samples.ucx)]
    return [
        f"{row.transport} {row.test}, {size}{window}",
        *(figure(row, samples.size, median) for median in medians),
        f"{statistics.median(ratios):.2f}x",
        f"{min(ratios):.2f} to {max(ratios):.2f}",
    ]


def ucx_title(program: str) -> str:
    """Names a UCX by the version that the ucx_info beside it reports, or else by its path."""
    try:
        report = output_of([str(Path(program).with_name("ucx_info")), "-v"], 0)
    except (OSError, RunError):
        return program
    version = re.search(r"\d+\.\d+\.\d+", report)
    return f"UCX {version[0]}" if version else program


def parse_row(text: str) -> Row:
    if text in ROWS:
        return ROWS[text]
    match text.split(":"):
        case [test, transport, size, *window] if (
            test in UCX_TESTS and transport in UCX_SETTINGS and len(window) <= 1
        ):
            return Row(test, transport, size, int(window[0]) if window else WINDOWS.get(test))
    raise argparse.ArgumentTypeError(
        f"'{text}' is neither one of {', '.join(ROWS)} nor TEST:TRANSPORT:SIZE[:WINDOW], "
        f"with a test among {', '.join(UCX_TESTS)} and a transport among {', '.join(UCX_SETTINGS)}"
    )


def parse_options() -> argparse.Namespace:
    built = Path(__file__).resolve().parent.parent / "build" / "bin" / "plait"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plait", default=str(built), metavar="PATH", help="the plait command")
    parser.add_argument(
        "--ucx", action="append", required=True, metavar="PATH", help="a ucx_perftest; repeatable"
    )
    parser.add_argument(
        "--row",
        action="append",
        type=parse_row,
        help=f"one of {', '.join(ROWS)} (default: all), or TEST:TRANSPORT:SIZE[:WINDOW] "
        "such as tag-bandwidth:tcp:64k; repeatable",
    )
    parser.add_argument(
        "--operations",
        action="store_true",
        help=f"the {len(OPERATIONS)} rows of active messages, streams, puts, gets and atomics",
    )
    parser.add_argument(
        "--card",
        metavar="PORT",
        help="run the rows over this RDMA port, such as mlx5_0:1, in place of shm and tcp",
    )
    parser.add_argument("--rounds", type=int, default=11, help="default: 11")
    parser.add_argument("--time", type=float, default=0.5, help="seconds a run; default: 0.5")
    options = parser.parse_args()
    if options.rounds < 1 or not options.time > 0:
        parser.error("--rounds and --time must be positive")
    if not options.card and any(row.transport == "verbs" for row in options.row or []):
        parser.error("a verbs row needs --card")
    if options.card and ":" not in options.card:
        parser.error("--card takes a device and its port, such as mlx5_0:1")
    return options


def choose_rows(options: argparse.Namespace) -> list[Row]:
    rows = (options.row or []) + (OPERATIONS if options.operations else []) or list(ROWS.values())
    if not options.card:
        return rows
    return list(dict.fromkeys(replace(row, transport="verbs", card=options.card) for row in rows))


def print_line(line: list[str]) -> None:
    print(f"| {' | '.join(line)} |", flush=True)


def print_heading(titles: list[str]) -> None:
    print_line(titles)
    print_line(["---"] + ["---:"] * (len(titles) - 1))


def print_settings(prefixes: tuple[str, ...]) -> None:
    for name, value in sorted(os.environ.items()):
        if name.startswith(prefixes):
            print(f"Not a default setting: {name}={value}")


def run(benchmark: Callable[[], None]) -> None:
    try:
        benchmark()
    except (OSError, RunError, subprocess.TimeoutExpired) as error:
        sys.exit(f"{Path(sys.argv[0]).name}: {error}")


def main() -> None:
    options = parse_options()
    print_heading(["work", "Plait", *map(ucx_title, options.ucx), "ratio", "range"])
    for row in choose_rows(options):
        print_line(cells(row, measure(row, options)))
    print(f"\nMedians of {options.rounds} rounds. Ratios are Plait's figure over the faster UCX's.")
    print_settings(("PLAIT_", "UCX_"))


if __name__ == "__main__":
    run(main)
