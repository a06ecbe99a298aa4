"""One row of a benchmark, and how it is timed."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from irisray.results import Result


@dataclass(frozen=True)
class Timing(Result):
    """Median milliseconds. A ratio above 1 means that irisray is faster."""

    case: str
    ms: float
    peer: str
    peer_ms: float
    ratio: float
    target: float
    threads: int
    size: int
    gallery: str
    note: str

    def describe(self) -> str:
        ours = f"{self.case} of {self.size:,} {self.gallery}, {self.threads} threads: {self.ms:.1f} ms"
        peer = f"{self.peer}: {self.peer_ms:.1f} ms"
        return f"{ours}. {peer}. Ratio {self.ratio:.2f}, target {self.target:.3g}. {self.note}."


def timed_ms(work: Callable[..., object], *arguments: Any) -> float:
    start = time.perf_counter()
    work(*arguments)
    return 1000 * (time.perf_counter() - start)


def median_ms(work: Callable[[Any], object], inputs: Sequence[Any] | np.ndarray) -> float:
    work(inputs[0])
    return float(np.median([timed_ms(work, one) for one in inputs]))
