"""The Python calls that need no gallery. They take paths, bytes or arrays."""

import os
from pathlib import Path

import numpy as np

from irisray import defaults
from irisray.data.inspection import inspect_each
from irisray.data.records import Record
from irisray.data.simulator.dataset import write_people
from irisray.data.sources import Source, collect
from irisray.errors import SourceError
from irisray.eye.photo import ImageLike
from irisray.matching.model import ModelLike, load_model
from irisray.matching.pairs import Scorer, verify_pair
from irisray.matching.templates import Freedom
from irisray.results import Inspection, Verification


def verify(
    first: ImageLike | Record,
    second: ImageLike | Record,
    *,
    fmr: float = defaults.FMR,
    model: ModelLike = None,
    max_rotation: float = defaults.ROTATION,
    mirror: bool = False,
) -> Verification:
    """Whether two images show the same eye. Different eyes match in at most about `fmr` of calls."""
    records = collect([first, second])
    if len(records) != 2:
        raise SourceError(f"verify compares two images, and was given {len(records)}")
    return verify_pair(records[0], records[1], load_model(model), fmr, Freedom(max_rotation, mirror))


def score(
    probes: Source,
    references: Source,
    *,
    model: ModelLike = None,
    max_rotation: float = defaults.ROTATION,
    mirror: bool = False,
) -> np.ndarray:
    """A (probes, references) array. Higher is more alike, and NaN means that an image was unusable."""
    rows = collect(probes)
    return np.stack(list(Scorer(collect(references), load_model(model), Freedom(max_rotation, mirror)).rows(rows)))


def inspect(
    source: Source, *, spectrum: str | None = None, pictures: str | os.PathLike[str] | None = None
) -> list[Inspection]:
    """Each image's boundaries and quality. With `pictures`, they are also drawn into that folder."""
    return list(inspect_each(collect(source, spectrum=spectrum), Path(pictures) if pictures else None))


def simulate(out: str | os.PathLike[str], people: int, *, seed: int = 0, shots: int = 2) -> int:
    """Write simulated photos, their ground truth and manifests. Returns how many photos."""
    return write_people(Path(out), people, seed, shots)
