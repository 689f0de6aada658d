"""The samples of a run, their medians, and the targets that they are held against."""

from __future__ import annotations

import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from cluster import Cluster
from lab import Cost

MIB = 1 << 20


class Sample(NamedTuple):
    wall: float
    cpu: float
    peak_mib: float
    requests: float
    writes: float
    watches: float


class Target(NamedTuple):
    what: str
    measured: float
    bound: float
    is_minimum: bool

    def is_met(self) -> bool:
        return self.measured >= self.bound if self.is_minimum else self.measured <= self.bound


@dataclass
class Results:
    """Of one scenario."""

    cluster: Cluster
    #: By work and tool. A tool that could not be run has no samples.
    samples: dict[tuple[str, str], list[Sample]] = field(default_factory=dict)
    targets: list[Target] = field(default_factory=list)

    def record(self, work: str, tool: str, action: Callable[[], Cost]) -> None:
        before = self.cluster.requests()
        cost = action()
        sent = [now - then for now, then in zip(self.cluster.requests(), before)]
        self.samples.setdefault((work, tool), []).append(
            Sample(cost.wall, cost.cpu, (cost.peak_bytes or 0) / MIB, *sent)
        )
        print(f"{work}, {tool}: {cost.wall:.3f} s, {cost.cpu:.3f} s of CPU", file=sys.stderr)

    def median(self, work: str, tool: str) -> Sample:
        return Sample(*map(statistics.median, zip(*self.samples[work, tool])))

    def ratio(self, work: str, tool: str, to: str) -> float:
        return self.median(work, tool).wall / self.median(work, to).wall

    def at_most(self, bound: float, what: str, measured: float) -> None:
        self.targets.append(Target(what, measured, bound, is_minimum=False))

    def at_least(self, bound: float, what: str, measured: float) -> None:
        self.targets.append(Target(what, measured, bound, is_minimum=True))
