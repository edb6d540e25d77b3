"""What each section measures, with which programs, and what Plait aims for."""

import json
import shutil
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from . import mpi
from .commands import ROOT, RunError, output_of, version_in
from .programs import (
    LIMITS,
    PERFTESTS,
    Changing,
    Fabric,
    Floor,
    Perftest,
    Program,
    Yardstick,
    held_to,
    native,
)
from .results import DROP_IN, LIMIT, drop_in_for
from .rounds import Plan, by_transport
from .ucx import Ucx, drop_in, has_drop_in
from .work import KIB, MIB, Work

TRANSPORTS = ("shm", "tcp")
# The drop-in's figure over the faster UCX's: at most this for a latency, and otherwise at least.
TARGETS = {
    Work("tag-latency", "shm", 8): 0.9,
    Work("tag-latency", "shm", 4 * KIB): 0.9,
    Work("tag-latency", "shm", 64 * KIB): 0.6,
    Work("tag-bandwidth", "shm", 8): 1.5,
    Work("tag-bandwidth", "shm", 64 * KIB): 1.6,
    Work("tag-bandwidth", "shm", MIB): 1.6,
    Work("tag-latency", "tcp", 8): 0.85,
    Work("tag-bandwidth", "tcp", 8): 10,
    Work("tag-bandwidth", "tcp", 64 * KIB): 1.8,
    Work("tag-bandwidth", "tcp", MIB): 1.2,
}
NATIVE_TARGETS = {Work("tag-bandwidth", "shm", 8): 2.5}
MPI_GAIN = 1.3  # The least geometric mean of the rows, over the best other's.
MPI_SIZES = {
    "send-latency": (8, 4 * KIB, 64 * KIB),
    "send-bandwidth": (8, 4 * KIB, 64 * KIB, MIB, 16 * MIB),
    "allreduce-latency": (8, MIB),
}
IDLE_PEERS = {"shm": 64, "tcp": 1000}
IDLE_GROWTH = 1.2  # The most latency among them, over that with none.
SWEPT = ("tag-latency", "tag-bandwidth", "am-bandwidth", "put-bandwidth", "get-bandwidth")
# What ucx_perftest has in flight by default. Every program gets these, unless a row names a window.
WINDOWS = {"put-bandwidth": 32, "get-bandwidth": 1}


@dataclass(frozen=True)
class Setup:
    """What is installed, and what was asked for."""

    build: Path
    ucxs: list[Ucx]
    mpiccs: list[Path]
    card: str
    size_max: int


def usual(test: str, transport: str, size: int) -> Work:
    return Work(test, transport, size, WINDOWS.get(test, 0))


def beside_ucx(setup: Setup, batches: list[list[Work]], first: Program) -> Plan:
    """One release's ucx_perftest cannot run on another's library, so the drop-in runs each."""
    plan = Plan(batches, [first])
    if not has_drop_in(setup.build):
        plan.notes.append("The drop-in was skipped: it was not built.")
    for ucx in setup.ucxs:
        program = ucx.prefix / "bin/ucx_perftest"
        if not program.exists():
            plan.notes.append(f"{ucx.title} was skipped: it has no ucx_perftest.")
            continue
        if has_drop_in(setup.build):
            preloading = drop_in(setup.build)
            plan.programs.append(Perftest(drop_in_for(ucx.title), program, setup.card, preloading))
        plan.programs.append(Perftest(ucx.title, program, setup.card, {}))
    return plan


def single_rows(setup: Setup, works: list[Work]) -> Plan:
    return beside_ucx(setup, by_transport(works), native(setup.build, setup.card))


def targets(setup: Setup) -> Plan:
    plan = single_rows(setup, [*TARGETS, *LIMITS])
    if shutil.which("fi_pingpong"):
        version = version_in(output_of(["fi_info", "--version"]))
        plan.programs.append(Fabric(f"libfabric {version}"))
    else:
        plan.notes.append("libfabric was skipped: fi_pingpong is not installed.")
    plan.programs.append(Floor(LIMIT, setup.build))
    return plan


def operations(setup: Setup) -> Plan:
    works = [
        usual(test, transport, size)
        for test in PERFTESTS
        if not test.startswith("tag-")
        for transport in TRANSPORTS
        for size in ([8] if test == "atomic-latency" else [8, MIB])
    ]
    return single_rows(setup, works)


def swept_sizes(setup: Setup, transport: str) -> list[int]:
    """Every power of two, and the first size of each of Plait's protocols."""
    info = output_of([setup.build / "bin/plait", "info", "--json"], 0, held_to(transport))
    sizes = {1 << power for power in range(setup.size_max.bit_length())}
    for device in json.loads(info)["devices"]:
        if device["transport"] == transport:
            sizes |= {longest + 1 for key, longest in device.items() if key.endswith("_max")}
            sizes |= {shortest for key, shortest in device.items() if key.endswith("_min")}
    return sorted(sizes)


def sweep(setup: Setup) -> Plan:
    sizes = {transport: swept_sizes(setup, transport) for transport in TRANSPORTS}
    batches = [
        [usual(test, transport, size) for size in sizes[transport]]
        for transport in TRANSPORTS
        for test in SWEPT
    ]
    charted = native(setup.build, setup.card, lambda work: work.test.startswith("tag-"))
    return beside_ucx(setup, batches, charted)


def on_every_ucp(setup: Setup, works: list[Work]) -> Plan:
    plan = Plan(by_transport(works), [])
    if (setup.build / "bin/bench_changing").exists() and has_drop_in(setup.build):
        plan.programs.append(Changing(DROP_IN, setup.build, drop_in(setup.build), True))
        plan.programs += [
            Changing(ucx.title, setup.build, ucx.loading, False) for ucx in setup.ucxs
        ]
    else:
        plan.notes.append("All was skipped: bench_changing and the drop-in were not both built.")
    return plan


def changing(setup: Setup) -> Plan:
    works = [replace(work, variant=memory) for work in TARGETS for memory in ("heap", "mapped")]
    return on_every_ucp(setup, works)


def idle(setup: Setup) -> Plan:
    """The drop-in is compared with itself. UCX takes many seconds to open so many workers."""
    works = [
        Work("tag-latency", transport, 8, variant=variant)
        for transport, peers in IDLE_PEERS.items()
        for variant in ("", f"{peers}-idle-peers")
    ]
    return on_every_ucp(replace(setup, ucxs=[]), works)


def stacks(setup: Setup, compiler: Path, program: Path) -> list[Program]:
    """One MPI on the drop-in, on each UCX, and on its own transports if it is Open MPI."""
    launch = [mpi.launcher_of(compiler), "-np", 2, program]
    found: list[Program] = []
    for title, settings in mpi.configurations(compiler).items():
        name, _, layer = title.partition(", ")
        if layer == "ob1":
            found.append(Yardstick(f"{name} on its own", launch, settings, False))
        if layer == "ucx" and has_drop_in(setup.build):
            on_plait = [setup.build / "bin/plait", "run", "--", *launch]
            found.append(Yardstick(f"{name} on Plait", on_plait, settings, True))
        for ucx in setup.ucxs if layer == "ucx" else []:
            loading = {**settings, **ucx.loading}
            found.append(Yardstick(f"{name} on {ucx.title}", launch, loading, False))
    return found


def under_mpi(setup: Setup) -> Plan:
    works = [
        Work(test, transport, size)
        for transport in TRANSPORTS
        for test, sizes in MPI_SIZES.items()
        for size in sizes
    ]
    plan = Plan(by_transport(works), [], [] if setup.mpiccs else ["MPI was skipped: no mpicc."])
    for number, compiler in enumerate(setup.mpiccs):
        program = setup.build / f"bench/mpi_yardstick{number}"
        try:
            mpi.build(compiler, [ROOT / "bench/mpi_yardstick.c"], program)
            plan.programs += stacks(setup, compiler, program)
        except (RunError, OSError) as error:
            print(error, file=sys.stderr)
            plan.notes.append(f"{compiler.name} was skipped: it cannot build or start a program.")
    plan.programs = list({program.title: program for program in plan.programs}.values())
    return plan
