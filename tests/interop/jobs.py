"""Runs foreign programs under `plait run`, and proves from the counters that Plait served them."""

import ctypes
import functools
import json
import os
import shutil
import socket
import subprocess
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import PLAIT, PROGRAMS, Outcome, Process, Settings, ToolTest

TRANSPORTS = ("shm", "tcp")
CLONE_NEWUTS, CLONE_NEWUSER, CLONE_NEWNET = 0x04000000, 0x10000000, 0x40000000
FOREIGN_SETTINGS = ("UCX_", "OMPI_", "PMIX_", "PMI_", "MPIR_", "HYDRA_", "SLURM_", "PBS_")

# None of these takes part in choosing the transport: that is left to `plait run`.
LAUNCHER_SETTINGS = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    # The plug-ins of hwloc look for graphics cards and displays.
    "HWLOC_PLUGINS_PATH": "/nonexistent",
    "OPENBLAS_NUM_THREADS": "1",
}


@functools.cache
def leave_the_host() -> str | None:
    """Moves this process to a host named localhost that has only loopback, or says why it cannot.

    Launchers and ucx_perftest listen on every address, and look the host's name up.
    """
    user, group = os.geteuid(), os.getegid()
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.unshare(CLONE_NEWUSER | CLONE_NEWNET | CLONE_NEWUTS) != 0:
        return f"needs user and network namespaces ({os.strerror(ctypes.get_errno())})"
    try:
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"0 {user} 1")
        Path("/proc/self/gid_map").write_text(f"0 {group} 1")
        socket.sethostname("localhost")
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        return f"cannot set up a network namespace ({error})"
    for name in [name for name in os.environ if name.startswith(FOREIGN_SETTINGS)]:
        del os.environ[name]
    return None


def both_ways(counters: dict[str, int]) -> int:
    return counters["sent_bytes"] + counters["received_bytes"]


def bytes_by_transport(report: dict[str, Any]) -> Counter[str]:
    traffic: Counter[str] = Counter()
    for name, lane in report["lanes"].items():
        traffic[name.split("/")[0]] += both_ways(lane)
    return traffic


@dataclass
class Job:
    process: Process
    transport: str
    counters: Path


class InteropTest(ToolTest):
    # On a busy machine, ranks that yield get their cores back only after everything else.
    patience_seconds = 400

    def setUp(self) -> None:
        if obstacle := leave_the_host():
            self.cannot_run(obstacle)
        self.foreign = self.for_foreign_programs()

    def installed(self, command: str, package: str) -> str:
        """A launcher works only where it was built to be, so one that was unpacked is no use."""
        return shutil.which(command, path="/usr/bin") or self.cannot_run(f"needs {package}")

    def built(self, name: str, package: str) -> Path:
        program = PROGRAMS / f"interop_{name}"
        return program if program.exists() else self.cannot_run(f"needs {package}")

    def scratch(self) -> Path:
        folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, folder, ignore_errors=True)
        return folder

    def start_job(
        self, *command: str | Path, transport: str, settings: Settings | None = None
    ) -> Job:
        """The command has `plait run` in it. Shared memory must be chosen by default."""
        folder = self.scratch()
        own = {"TMPDIR": str(folder), "PLAIT_STATS_DIR": str(folder / "counters")}
        if transport != "shm":
            own["PLAIT_TRANSPORTS"] = transport
        settings = {**LAUNCHER_SETTINGS, **self.foreign, **own, **(settings or {})}
        return Job(self.start(*command, settings=settings), transport, folder / "counters")

    def finish_job(
        self, job: Job, processes: int, least_bytes: int, stray_bytes: int = 0
    ) -> Outcome:
        """Each process must have moved that much payload, all but strays by the job's transport."""
        outcome = self.finish(job.process)
        self.assertNotIn("plait: warning", outcome.stderr)
        reports = [json.loads(path.read_text()) for path in job.counters.glob("*.json")]
        self.assertEqual(len(reports), processes, outcome.stderr)
        for report in reports:
            payload = sum(map(both_ways, report["protocols"].values()))
            self.assertGreaterEqual(payload, least_bytes, report)
            traffic = bytes_by_transport(report)
            meant = traffic.pop(job.transport, 0)
            if job.transport == "tcp":
                self.assertGreaterEqual(meant, least_bytes, report)
            else:
                # Much goes past the rings: copied by either side, or through mapped memory.
                self.assertGreater(meant + both_ways(report["protocols"]["mapped"]), 0, report)
            self.assertLessEqual(traffic.total() - traffic["self"], stray_bytes, report)
        return outcome

    def launch(
        self,
        launcher: str,
        ranks: int,
        *command: str | Path,
        transport: str,
        least_bytes: int,
        settings: Settings | None = None,
    ) -> Outcome:
        """Runs a job as a user would on one host."""
        line = (PLAIT, "run", "--", launcher, "-np", str(ranks), *command)
        job = self.start_job(*line, transport=transport, settings=settings)
        return self.finish_job(job, ranks, least_bytes)
