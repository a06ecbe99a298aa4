"""The search for a Gabor bank: its fitness, its flights, and the model that it ends in."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import reduce
from itertools import islice, product
from typing import Any

import numpy as np

from irisray.errors import TrainingError
from irisray.eye.strip import COLUMNS
from irisray.gabor.features import Regions, region_of
from irisray.gabor.settings import BLOCK_COLUMNS, BLOCK_ROWS, BOUNDS, GABOR_SCORES, GaborSettings
from irisray.gabor.swarm import Point, SwarmSettings, fly
from irisray.locations import Location
from irisray.matching.freedom import Freedom
from irisray.matching.model import Model
from irisray.metrics import separation
from irisray.parallel import in_order
from irisray.settings import check_ranges, updated
from irisray.training.fusion import FusionSettings, SvrSettings, refitted, with_fusions
from irisray.training.photos import Photos
from irisray.training.settings import find_preset
from irisray.training.shots import Shots, people_with_mates

BLOCKS = list(product(BLOCK_ROWS, BLOCK_COLUMNS))
SWARM_RANGES = {"inertia": (0.2, 0.95), "c1": (0.3, 2.5), "c2": (0.3, 2.5), "particles": (4, 24)}
Fitnesses = list[list[float]]  # A flight's, for each iteration and particle.


@dataclass(frozen=True)
class TuningSettings:
    steps: int = 20  # Iterations.
    restarts: int = 4
    swarms: int = 1  # With more, the others' own parameters are drawn from SWARM_RANGES, and each has its restarts.
    seed: int = 0
    images: int = 128  # At most, that the fitness is measured on.
    fusion_share: float = 0.5  # Of the people.
    swarm: SwarmSettings = field(default_factory=SwarmSettings)
    gabor: GaborSettings = field(default_factory=GaborSettings)  # The swarm replaces its first four.
    svr: SvrSettings = field(default_factory=SvrSettings)

    def __post_init__(self) -> None:
        counts = {"steps": (1, 10_000), "restarts": (1, 1000), "swarms": (1, 1000)}
        check_ranges(self, **counts, seed=(0, 2**31), images=(8, 1024), fusion_share=(0, 1))


class Fitness:
    """The paper's equations 10 and 11. Each strip is transformed once, for any number of banks."""

    def __init__(self, shots: Shots, settings: GaborSettings) -> None:
        sides = [shots.probes] if shots.references is shots.probes else [shots.probes, shots.references]
        self._sides = [Regions(np.stack([region_of(strip, settings) for strip in side])) for side in sides]
        self._pairs = shots.genuine, shots.impostor

    def d_primes(self, settings: GaborSettings) -> list[float]:
        """Of energy and of phase."""
        features = [side.features(settings) for side in self._sides]
        scores = features[0].scores(features[-1].turned(0), Freedom().reach(COLUMNS))
        genuine, impostor = (scores[kind].T for kind in self._pairs)
        return list(map(separation, genuine, impostor))

    def __call__(self, settings: GaborSettings) -> float:
        return float(np.mean(self.d_primes(settings)))

    def of_blocks(self, settings: GaborSettings) -> dict[tuple[int, int], list[float]]:
        d_primes = in_order(lambda block: self.d_primes(replace(settings, block=block)), BLOCKS)
        return dict(zip(BLOCKS, d_primes, strict=True))


def best_block(d_primes: Mapping[tuple[int, int], list[float]]) -> tuple[int, int]:
    return max(d_primes, key=lambda block: sum(d_primes[block]))


@dataclass(frozen=True)
class Flight:
    """One restart of one swarm."""

    swarm: SwarmSettings
    seed: tuple[int, ...]
    iterations: int

    def course(
        self, known: Fitnesses, fitness: Callable[[Point], float] | None = None
    ) -> Iterator[tuple[list[Point], list[float]]]:
        """The iterations that are known cost nothing. With no `fitness`, all must be."""
        replay = iter(known)

        def judge(points: list[Point]) -> Sequence[float]:
            return next(replay, None) or list(map(fitness, points))  # type: ignore[arg-type]

        return islice(fly(BOUNDS, self.swarm, self.seed, judge), self.iterations)

    def best(self, known: Fitnesses) -> tuple[Point, float]:
        tried = (pair for points, values in self.course(known) for pair in zip(points, values, strict=True))
        return max(tried, key=lambda pair: pair[1])


@dataclass(frozen=True)
class Tuning:
    """All that a worker needs. The fusion's people are others, and stay with the driver."""

    settings: TuningSettings
    shots: Shots

    @property
    def record(self) -> dict[str, Any]:
        return {"part": "gabor", "data": self.shots.data, **asdict(self.settings)}

    @property
    def flights(self) -> list[Flight]:
        """Every swarm gets as many evaluations as the first, to within an iteration."""
        settings, rng = self.settings, np.random.default_rng(self.settings.seed)

        def drawn(low: Any, high: Any) -> Any:
            return int(rng.integers(low, high + 1)) if isinstance(low, int) else round(rng.uniform(low, high), 3)

        others = ({name: drawn(*ends) for name, ends in SWARM_RANGES.items()} for _ in range(settings.swarms - 1))
        swarms = [settings.swarm, *(replace(settings.swarm, **changes) for changes in others)]
        evaluations = settings.steps * settings.swarm.particles
        return [
            Flight(swarm, (settings.seed, restart), max(1, evaluations // swarm.particles))
            for swarm, restart in product(swarms, range(settings.restarts))
        ]

    def flown(self, flight: Flight, known: Fitnesses) -> Iterator[Fitnesses]:
        """All of a flight's fitnesses so far, after each new iteration."""
        fitness, known = Fitness(self.shots, self.settings.gabor), list(known)
        course = flight.course(known[:], lambda point: fitness(replace(self.settings.gabor, **point)))
        for _, values in islice(course, len(known), None):
            known.append(values)
            yield known


@dataclass(frozen=True)
class Outcome:
    model: Model
    fitnesses: list[Fitnesses]  # Of each flight.
    blocks: dict[tuple[int, int], list[float]]  # The best bank's d' of energy and phase, at each block size.


Flier = Callable[[Tuning, Location], list[Fitnesses]]  # Makes every flight, with its checkpoints in a folder.


def tuning_settings(budget: str, *changes: Mapping[str, Any]) -> TuningSettings:
    return reduce(updated, (find_preset("gabor", budget), *changes), TuningSettings())


def plan_tuning(model: Model, photos: Photos | None, settings: TuningSettings) -> tuple[Tuning, Shots]:
    """With the shots for the fusion."""
    images = FusionSettings().images
    if photos is None:
        own, others = (
            Shots.simulated(one, settings.seed, n) for one, n in (("gabor", settings.images), ("fusion", images))
        )
        return Tuning(settings, own), others
    if len(people := people_with_mates(photos.records())) < 4:
        raise TrainingError(
            f"tuning needs 4 people with genuine pairs, 2 for the filters and 2 for the fusion, and found {len(people)}"
        )
    count = min(max(2, int(settings.fusion_share * len(people))), len(people) - 2)
    own = Shots.of(photos, model, people[count:], settings.images)
    return Tuning(settings, own), Shots.of(photos, model, people[:count], images)


def fly_here(tuning: Tuning, out: Location) -> list[Fitnesses]:
    """Without Ray. Nothing is kept until all have ended."""
    return list(in_order(lambda flight: list(tuning.flown(flight, []))[-1], tuning.flights))


def conclude_tuning(model: Model, tuning: Tuning, fitnesses: list[Fitnesses], others: Shots) -> Outcome:
    """The best bank of any flight, at its best block size, and the fusions that follow from it."""
    settings = tuning.settings
    point, _ = max(map(Flight.best, tuning.flights, fitnesses), key=lambda pair: pair[1])
    bank, fitness = replace(settings.gabor, **point), Fitness(tuning.shots, settings.gabor)
    blocks = fitness.of_blocks(bank)
    bank = replace(bank, block=best_block(blocks))
    record = tuning.record | {"fitness": float(np.mean(blocks[bank.block])), "fixed_fitness": fitness(settings.gabor)}
    model = replace(model, gabor=bank, history=[*(run for run in model.history if run["part"] != "gabor"), record])
    model = with_fusions(model, others, FusionSettings(("gabor-svr",), gabor_svr=settings.svr, seed=settings.seed))
    return Outcome(refitted(model, GABOR_SCORES, spared=("gabor-svr",)), fitnesses, blocks)
