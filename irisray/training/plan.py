"""Turn a user's sources and settings into a run."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from irisray.data.protocols import check_folds, find_protocol, split
from irisray.data.records import Record
from irisray.data.sources import Source, collect
from irisray.errors import SettingsError, TrainingError, UnusableImage
from irisray.eye.reader import Eye
from irisray.matching.model import Model, ModelLike, ModelSettings, load_model
from irisray.parallel import in_order
from irisray.results import Progress, unwatched
from irisray.settings import updated
from irisray.training.cpgan import CpganRun
from irisray.training.pairs import Pairs, PhotoPairs, SimulatedPairs, Textures
from irisray.training.segmenter.examples import Examples
from irisray.training.segmenter.labels import plate_of
from irisray.training.segmenter.run import SegmenterRun
from irisray.training.settings import CpganSettings, SegmenterSettings

SIMULATED = {"source": "simulator"}


@dataclass
class Photos:
    """The images that a run may train on, and an account of those that it has read."""

    source: Source
    protocol: str = "default"
    without_fold: str | None = None
    eyes: Path | None = None
    progress: Progress = unwatched
    refusals: dict[str, str] = field(default_factory=dict, init=False)

    def read(self, model: Model) -> Iterator[tuple[Record, Eye]]:
        records = split(collect(self.source), find_protocol(self.protocol), self.eyes).training
        check_folds(records, [] if self.without_fold is None else [self.without_fold])
        records = [record for record in records if record.fold != self.without_fold]
        self._digest = hashlib.sha256(model.fingerprint.encode())
        eyes = self.progress(in_order(lambda record: record.read(model.reader), records), len(records))
        for record, eye in zip(records, eyes, strict=True):
            if isinstance(eye, UnusableImage):
                self.refusals[record.name] = str(eye)
            else:
                self._digest.update(repr((record.identity, eye.digest, eye.strip.spectrum)).encode())
                yield record, eye

    def account(self, subjects: list[str]) -> dict[str, Any]:
        return {"source": "photos", "protocol": self.protocol, "subjects": subjects, "sha256": self._digest.hexdigest()}


def plan_cpgan(
    photos: Photos | None, changes: Mapping[str, Any], start: ModelLike = None, workers: int = 1
) -> CpganRun:
    """With no photos, the run trains on the simulator. With no `start`, it begins from random weights."""
    first = None if start is None else load_model(start)
    settings = updated(CpganSettings(model=first.settings if first else ModelSettings()), changes)
    if first and settings.model.network != first.settings.network:
        raise SettingsError("a run that starts from a model must keep its network's sizes")
    textures = Textures(settings.model.texture, settings.resolution)
    pairs: Pairs = SimulatedPairs(textures)
    data, refusals = SIMULATED, {}
    if photos:
        model = load_model(first, settings.model.segmenter)
        pairs = real = PhotoPairs(((one.identity, eye.strip) for one, eye in photos.read(model)), model, textures)
        data, refusals = photos.account(real.subjects), photos.refusals
    return CpganRun(settings=settings, pairs=pairs, start=first, workers=workers, data=data, refusals=refusals)


def plan_segmenter(
    photos: Photos | None, changes: Mapping[str, Any], start: ModelLike = None, workers: int = 1
) -> SegmenterRun:
    """The simulator always takes part. Photos are labelled by the segmenter of `start`, or with none by Hough."""
    first = None if start is None else load_model(start)
    settings = updated(SegmenterSettings(), changes)
    groups: dict[object, list[Any]] = defaultdict(list)
    data, refusals = SIMULATED, {}
    if photos:
        teacher, subjects = first or load_model(segmenter="hough"), set()
        for record, eye in photos.read(teacher):
            if not eye.outline:
                raise TrainingError(f"{record.name} is a ready-made strip, and a segmenter learns from photos")
            subjects.add(record.identity[0])
            kind = (eye.strip.spectrum, eye.photo.shape[0].bit_length())
            groups[kind].append(plate_of(eye, trust_cover=teacher.settings.segmenter == "learned"))
        if not groups:
            raise TrainingError(f"no photo could be labelled: {next(iter(photos.refusals.values()), 'there are none')}")
        data, refusals = photos.account(sorted(subjects)), photos.refusals
    examples = Examples(list(groups.values()), settings.real_share)
    return SegmenterRun(
        settings=settings, examples=examples, start=first, workers=workers, data=data, refusals=refusals
    )
