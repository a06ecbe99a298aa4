"""Turn a user's sources and settings into a run."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from irisray.errors import SettingsError, TrainingError
from irisray.gan.perceptual import load_vgg
from irisray.locations import Location, scratch
from irisray.matching.model import Model, ModelLike, load_model
from irisray.settings import updated
from irisray.training.cgan import CganRun
from irisray.training.cpgan import CpganRun
from irisray.training.loop import Run
from irisray.training.pairs import SimulatedPairs, StoredPairs
from irisray.training.photos import SIMULATED, Photos
from irisray.training.segmenter.examples import Examples
from irisray.training.segmenter.labels import plate_of
from irisray.training.segmenter.run import SegmenterRun
from irisray.training.settings import CganSettings, CpganSettings, GanSettings, SegmenterSettings, find_preset

PARTS: dict[str, tuple[type[Run], Any]] = {
    "segmenter": (SegmenterRun, SegmenterSettings),
    "cgan": (CganRun, CganSettings),
    "cpgan": (CpganRun, CpganSettings),
}
ENOUGH_TO_VALIDATE = 8  # People. On fewer, an EER would pick a checkpoint by luck.


@contextmanager
def planned(
    part: str,
    out: Location,
    photos: Photos | None = None,
    changes: Mapping[str, Any] | None = None,
    preset: str = "default",
    start: ModelLike = None,
    workers: int = 1,
    for_search: bool = False,
) -> Iterator[Run]:
    """With no photos, the run trains on the simulator, and with no `start` it begins from random weights.

    Strips wait under `out`, where every worker can read them, until the block ends.
    """
    kind, defaults = PARTS[part]
    first = None if start is None else load_model(start)
    settings = defaults(model=first.settings) if first and part == "cpgan" else defaults()
    settings = updated(updated(settings, find_preset(part, preset)), changes or {})
    if first and part == "cpgan" and settings.model.network != first.settings.network:
        raise SettingsError("a run that starts from a model must keep its network's sizes")
    with scratch(out, "_strips-") as store:
        if part == "segmenter":
            data = _examples(photos, settings, first)
        else:
            vgg = load_vgg(settings.vgg) if settings.perceptual_weight or for_search else {}
            reader = load_model(first, settings.model.segmenter if part == "cpgan" else None)
            data = _pairs(photos, settings, reader, store, for_search) | {"vgg": vgg}
        yield kind(settings=settings, start=first, workers=workers, **data)


def _pairs(photos: Photos | None, settings: GanSettings, model: Model, store: Location, must: bool) -> dict[str, Any]:
    if photos is None:
        held_out = SimulatedPairs(held_out=True) if must or settings.validation_share else None
        return {"pairs": SimulatedPairs(), "held_out": held_out, "data": SIMULATED}
    files = photos.store(model, store)
    people, count = list(files.values()), math.ceil(settings.validation_share * len(files))
    if count < ENOUGH_TO_VALIDATE:
        count = max(count, 2, len(people) // 5) if must else 0
    if count and len(people) - count < 2:
        raise TrainingError(f"holding {count} of {len(people)} people out for validation leaves too few to train on")
    kept, held = ([file for person in some for file in person] for some in (people[count:], people[:count]))
    return {
        "pairs": StoredPairs(kept, prefer_at_once=isinstance(settings, CganSettings)),
        "held_out": StoredPairs(held) if held else None,
        "data": photos.account(sorted(files)) | {"validation_subjects": sorted(list(files)[:count])},
    }


def _examples(photos: Photos | None, settings: SegmenterSettings, first: Model | None) -> dict[str, Any]:
    """The simulator always takes part. Photos are labelled by the first model's segmenter, or with none by Hough."""
    if photos is None:
        return {"examples": Examples([], settings.real_share), "data": SIMULATED}
    groups: dict[object, list[Any]] = defaultdict(list)
    teacher, subjects = first or load_model(segmenter="hough"), set()
    for record, eye in photos.read(teacher):
        if not eye.outline:
            raise TrainingError(f"{record.name} is a ready-made strip, and a segmenter learns from photos")
        subjects.add(record.identity[0])
        camera = (eye.strip.spectrum, eye.photo.shape[0].bit_length())
        groups[camera].append(plate_of(eye, trust_cover=teacher.settings.segmenter == "learned"))
    if not groups:
        raise TrainingError(f"no photo could be labelled: {next(iter(photos.refusals.values()), 'there are none')}")
    return {"examples": Examples(list(groups.values()), settings.real_share), "data": photos.account(sorted(subjects))}
