"""Turn a user's sources and settings into a run."""

import hashlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from irisray.data.protocols import check_folds, find_protocol, split
from irisray.data.records import Record
from irisray.data.sources import Source, collect
from irisray.errors import SettingsError, UnusableImage
from irisray.eye.strip import Strip
from irisray.matching.model import ModelLike, ModelSettings, load_model
from irisray.parallel import in_order
from irisray.results import Progress, unwatched
from irisray.settings import updated
from irisray.training.cpgan import Run
from irisray.training.pairs import PhotoPairs, SimulatedPairs, Textures
from irisray.training.settings import TrainingSettings


def plan_run(
    source: Source | None,
    changes: Mapping[str, Any],
    start: ModelLike = None,
    workers: int = 1,
    protocol: str = "default",
    without_fold: str | None = None,
    eyes: Path | None = None,
    progress: Progress = unwatched,
) -> Run:
    """With no source, the run trains on the simulator. With no `start`, it begins from random weights."""
    first = None if start is None else load_model(start)
    settings = updated(TrainingSettings(model=first.settings if first else ModelSettings()), changes)
    if first and settings.model.network != first.settings.network:
        raise SettingsError("a run that starts from a model must keep its network's sizes")
    textures = Textures(settings.model.texture, settings.resolution)
    if source is None:
        if (protocol, without_fold, eyes) != ("default", None, None):
            raise SettingsError("the simulator has no protocols, folds or lists of eyes: give a SOURCE")
        return Run(settings, SimulatedPairs(textures), first, workers, {"source": "simulator"})

    records = split(collect(source), find_protocol(protocol), eyes).training
    check_folds(records, [] if without_fold is None else [without_fold])
    records = [record for record in records if record.fold != without_fold]
    refusals: dict[str, str] = {}
    digest = hashlib.sha256()

    def strips() -> Iterator[tuple[tuple[str, str], Strip]]:
        for record, eye in zip(records, progress(in_order(Record.read, records), len(records)), strict=True):
            if isinstance(eye, UnusableImage):
                refusals[record.name] = str(eye)
            else:
                digest.update(repr((record.identity, eye.digest, eye.strip.spectrum)).encode())
                yield record.identity, eye.strip

    pairs = PhotoPairs(strips(), load_model(first), textures)
    data = {"source": "photos", "protocol": protocol, "subjects": pairs.subjects, "sha256": digest.hexdigest()}
    return Run(settings, pairs, first, workers, data, refusals)
