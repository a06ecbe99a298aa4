"""Turn a user's sources and settings into a run."""

import hashlib
from collections.abc import Iterator, Mapping
from typing import Any

from irisray.data.records import Record
from irisray.data.sources import Source, collect
from irisray.errors import SettingsError, UnusableImage
from irisray.eye.strip import Strip
from irisray.matching.model import ModelLike, ModelSettings, load_model
from irisray.parallel import in_order
from irisray.results import Progress, unwatched
from irisray.settings import updated
from irisray.training.cpgan import Run
from irisray.training.pairs import PhotoPairs, SimulatedPairs
from irisray.training.settings import TrainingSettings


def plan_run(
    source: Source | None,
    changes: Mapping[str, Any],
    start: ModelLike = None,
    workers: int = 1,
    without_fold: str | None = None,
    progress: Progress = unwatched,
) -> Run:
    """With no source, the run trains on the simulator. With no `start`, it begins from random weights."""
    first = None if start is None else load_model(start)
    settings = updated(TrainingSettings(model=first.settings if first else ModelSettings()), changes)
    if first and settings.model.network != first.settings.network:
        raise SettingsError("a run that starts from a model must keep its network's sizes")
    if source is None:
        if without_fold is not None:
            raise SettingsError("the simulator has no folds: give a manifest, or leave out --without-fold")
        return Run(settings, SimulatedPairs(settings.model.texture), first, workers, {"source": "simulator"})

    records = _without(collect(source), without_fold)
    labels = [record.identity for record in records]
    refusals: dict[str, str] = {}
    digest = hashlib.sha256()

    def strips() -> Iterator[tuple[tuple[str, str], Strip]]:
        for record, label, eye in zip(
            records, labels, progress(in_order(Record.read, records), len(records)), strict=True
        ):
            if isinstance(eye, UnusableImage):
                refusals[record.name] = str(eye)
            else:
                digest.update(repr((label, eye.digest, eye.strip.spectrum)).encode())
                yield label, eye.strip

    pairs = PhotoPairs(strips(), load_model(first), settings.model.texture)
    data = {"source": "photos", "subjects": pairs.subjects, "sha256": digest.hexdigest()}
    return Run(settings, pairs, first, workers, data, refusals)


def _without(records: list[Record], fold: str | None) -> list[Record]:
    """A person with any image in the fold is left out whole."""
    if fold is None:
        return records
    left_out = {record.subject for record in records if record.fold == fold}
    if not left_out:
        raise SettingsError(f"no image is in fold {fold!r}: check the manifest's fold column")
    return [record for record in records if record.subject not in left_out]
