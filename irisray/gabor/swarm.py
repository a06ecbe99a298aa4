"""The Gabor paper's swarm (its equations 6 to 9): PSO for real numbers, and Boolean PSO for the bits of whole ones."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from irisray.errors import SettingsError
from irisray.settings import check_ranges

Point = dict[str, Any]
Bounds = Mapping[str, tuple[float, float]]  # Inclusive. A pair of ints bounds a whole number.
METHODS = ("swarm", "random")


@dataclass(frozen=True)
class SwarmSettings:
    method: str = "swarm"  # "random" draws every point afresh, for comparison.
    particles: int = 10
    inertia: float = 0.7
    c1: float = 1.5  # The pull of a particle's own best place.
    c2: float = 1.5  # The pull of the swarm's.
    speed_limit: float = 0.2  # Of each real number's range, in one iteration.
    bit_c1: float = 0.5  # The chance that a bit follows the particle's own best.
    bit_c2: float = 0.3  # The chance that it follows the swarm's.
    flip_limit: int = 2  # Bits in one iteration.

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise SettingsError(f"method must be {' or '.join(METHODS)}, not {self.method!r}")
        check_ranges(self, particles=(2, 1000), c1=(0, 10), c2=(0, 10), flip_limit=(1, 64))
        check_ranges(self, **dict.fromkeys(("inertia", "speed_limit", "bit_c1", "bit_c2"), (0, 1)))


def fly(
    bounds: Bounds, settings: SwarmSettings, seed: Sequence[int], judge: Callable[[list[Point]], Sequence[float]]
) -> Iterator[tuple[list[Point], list[float]]]:
    """Each iteration's points and their fitness, without end. Higher is better.

    The course depends only on the seed and on the fitnesses, so those are all that a checkpoint needs.
    """
    space, rng, count = _Space(bounds), np.random.default_rng(seed), settings.particles
    reals, bits = space.draw(rng, count)
    speeds = rng.uniform(-settings.speed_limit, settings.speed_limit, reals.shape)
    best_reals, best_bits, best = reals.copy(), bits.copy(), np.full(count, -math.inf)
    while True:
        points = space.points(reals, bits)
        fitness = [float(value) for value in judge(points)]
        yield points, fitness
        if settings.method == "random":
            reals, bits = space.draw(rng, count)
            continue
        better = np.greater(fitness, best)
        best_reals[better], best_bits[better], best = reals[better], bits[better], np.where(better, fitness, best)
        leader = best.argmax()

        own, shared = rng.random((2, *reals.shape))
        pulls = settings.c1 * own * (best_reals - reals) + settings.c2 * shared * (best_reals[leader] - reals)
        speeds = (settings.inertia * speeds + pulls).clip(-settings.speed_limit, settings.speed_limit)
        reals = (reals + speeds).clip(0, 1)

        own, shared, order = rng.random((3, *bits.shape))
        flips = (own < settings.bit_c1) & (best_bits ^ bits) | (shared < settings.bit_c2) & (best_bits[leader] ^ bits)
        bits = bits ^ (flips & ((-order * flips).argsort().argsort() < settings.flip_limit))


class _Space:
    """Real numbers are shares of their ranges. A whole number counts up from its least, in as few bits as will do."""

    def __init__(self, bounds: Bounds) -> None:
        self._bounds = bounds
        self._widths = {name: int(high - low).bit_length() for name, (low, high) in bounds.items() if type(low) is int}

    def draw(self, rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
        reals = rng.random((count, len(self._bounds) - len(self._widths)))
        return reals, rng.random((count, sum(self._widths.values()))) < 0.5

    def points(self, reals: np.ndarray, bits: np.ndarray) -> list[Point]:
        return [self._point(iter(own.tolist()), iter(flags.tolist())) for own, flags in zip(reals, bits, strict=True)]

    def _point(self, reals: Iterator[float], bits: Iterator[bool]) -> Point:
        point = {}
        for name, (low, high) in self._bounds.items():
            whole = name in self._widths
            rise = (
                sum(next(bits) << place for place in range(self._widths[name])) if whole else next(reals) * (high - low)
            )
            point[name] = min(low + rise, high)
        return point
