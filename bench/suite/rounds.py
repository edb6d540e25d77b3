"""Running programs in turn, since a machine's speed drifts from one run to the next."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from .commands import RunError
from .programs import Program
from .results import Row
from .work import Work


@dataclass
class Plan:
    """A program runs one batch in its turn. The works of a batch have the same transport."""

    batches: list[list[Work]]
    programs: list[Program]
    notes: list[str] = field(default_factory=list)


def by_transport(works: list[Work]) -> list[list[Work]]:
    transports = dict.fromkeys(work.transport for work in works)
    return [[work for work in works if work.transport == transport] for transport in transports]


class Rounds:
    """A program that fails is left out of its batch, and the others go on."""

    def __init__(self, count: int, seconds: float) -> None:
        self.count, self.seconds = count, seconds
        self.failures: list[str] = []

    @contextmanager
    def attempt(self, program: Program, works: list[Work], among: list[Program]) -> Iterator[None]:
        try:
            yield
        except (RunError, OSError) as error:
            among.remove(program)
            self.failures.append(f"{program.title} failed, from the row {works[0].title} on.")
            print(f"{self.failures[-1]}\n{error}", file=sys.stderr)

    def measure(self, plan: Plan) -> list[Row]:
        rows = []
        for works in by_transport([work for batch in plan.batches for work in batch]):
            ready = list(plan.programs)
            for program in plan.programs:
                if taken := list(filter(program.takes, works)):
                    with self.attempt(program, taken, ready):
                        program.prepare(taken, self.seconds)
            for batch in plan.batches:
                if batch and batch[0] in works:
                    rows += self.measure_batch(batch, ready)
        return rows

    def measure_batch(self, works: list[Work], programs: list[Program]) -> list[Row]:
        """Every other round goes backwards, so that a steady drift favours nobody."""
        more = f" and {len(works) - 1} more" if works[1:] else ""
        print(f"Measuring {works[0].name}{more}", file=sys.stderr)
        running = [program for program in programs if any(map(program.takes, works))]
        samples: dict[tuple[Work, str], list[float]] = {}
        for number in range(self.count):
            for program in running[:: -1 if number % 2 else 1]:
                taken = list(filter(program.takes, works))
                with self.attempt(program, taken, running):
                    for work, rate in program.rates(taken, self.seconds).items():
                        samples.setdefault((work, program.title), []).append(float(f"{rate:.5g}"))
        return [
            Row(work, {one.title: samples[work, one.title] for one in running if one.takes(work)})
            for work in works
        ]
