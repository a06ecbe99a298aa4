"""The Python calls that need no gallery. They take paths, bytes or arrays."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from irisray import defaults
from irisray.data.inspection import inspect_each
from irisray.data.records import Record, clean_label
from irisray.data.simulator.dataset import write_people
from irisray.data.sources import Source, collect
from irisray.errors import SettingsError, SourceError
from irisray.eye.photo import ImageLike
from irisray.eye.reader import Eye
from irisray.locations import locate
from irisray.matching.freedom import Freedom
from irisray.matching.model import GatesLike, ModelLike, load_model
from irisray.matching.pairs import score_all, verify_pair
from irisray.matching.samples import Encoder
from irisray.results import Inspection, Verification


def verify(
    first: ImageLike | Record,
    second: ImageLike | Record,
    *,
    fmr: float = defaults.FMR,
    model: ModelLike = None,
    segmenter: str | None = None,
    gates: GatesLike = None,
    max_rotation: float = defaults.ROTATION,
    mirror: bool = False,
) -> Verification:
    """Whether two images show the same eye. Different eyes match in at most about `fmr` of calls."""
    records = collect([first, second])
    if len(records) != 2:
        raise SourceError(f"verify compares two images, and was given {len(records)}")
    return verify_pair(records[0], records[1], load_model(model, segmenter, gates), fmr, Freedom(max_rotation, mirror))


def score(
    probes: Source,
    references: Source,
    *,
    matcher: str = "default",
    model: ModelLike = None,
    segmenter: str | None = None,
    gates: GatesLike = None,
    max_rotation: float = defaults.ROTATION,
    mirror: bool = False,
) -> np.ndarray:
    """A (probes, references) array. Higher is more alike, and NaN means that an image was unusable."""
    encoder = Encoder(load_model(model, segmenter, gates), (matcher,), Freedom(max_rotation, mirror))
    return np.stack(list(score_all(collect(probes), collect(references), encoder)[0]))


def evaluate(
    source: Source,
    out: str | os.PathLike[str],
    *,
    protocol: str = "default",
    folds: Sequence[str] = (),
    matchers: Sequence[str] = (),
    models: Sequence[ModelLike] = (),
    resolutions: Sequence[str] = (),
    segmenter: str | None = None,
    gates: GatesLike = None,
    eyes: str | os.PathLike[str] | None = None,
    export: bool = False,
    cache: bool = True,
) -> dict[str, Any]:
    """Write `metrics.json` and `report.html` into `out`, and return what the first holds."""
    # Matplotlib is slow to import, and no other call needs it.
    from irisray.evaluation.plan import plan_evaluation
    from irisray.evaluation.run import evaluate_here

    if any(isinstance(several, str) for several in (folds, matchers, models, resolutions)):
        raise SettingsError("folds, matchers, models and resolutions are lists, even of one")
    plan = plan_evaluation(
        source, protocol, folds, matchers, models, resolutions, Path(eyes) if eyes else None, segmenter, gates
    )
    return evaluate_here(plan, locate(out), cache, export)


def inspect(
    source: Source,
    *,
    spectrum: str | None = None,
    pictures: str | os.PathLike[str] | None = None,
    model: ModelLike = None,
    segmenter: str | None = None,
    gates: GatesLike = None,
) -> list[Inspection]:
    """Each image's boundaries and quality. With `pictures`, they are also drawn into that folder."""
    reader = load_model(model, segmenter, gates).reader
    return list(inspect_each(collect(source, spectrum=spectrum), reader, Path(pictures) if pictures else None))


def read_eye(
    image: ImageLike,
    spectrum: str | None = None,
    *,
    model: ModelLike = None,
    segmenter: str | None = None,
    gates: GatesLike = None,
) -> Eye:
    """One image's outline, crop, strip, mask and quality. Raises `UnusableImage` with the reason if there are none."""
    label: Any = clean_label("spectrum", spectrum)
    return load_model(model, segmenter, gates).reader.eye(image, label)


def simulate(out: str | os.PathLike[str], people: int, *, seed: int = 0, shots: int = 2, layout: str = "plain") -> int:
    """Write simulated photos, their ground truth and manifests. Returns how many photos."""
    return write_people(Path(out), people, seed, shots, layout)
