"""A sample of strips that is small enough to compare in full, for fitting the Gabor bank or a fusion."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np

from irisray.data.protocols import PROTOCOLS, Split
from irisray.data.records import Record
from irisray.data.simulator import RESERVED_SEED, make_eye, take_strip
from irisray.errors import TrainingError
from irisray.evaluation.trial import Trial
from irisray.eye.photo import SPECTRA
from irisray.eye.strip import Strip
from irisray.matching.model import Model
from irisray.parallel import in_order
from irisray.training.photos import SIMULATED, Photos, shuffle_key

SHOTS = 4  # At most, of each eye in each spectrum.
SIMULATOR_SEEDS = {"gabor": 2 * RESERVED_SEED + 1, "fusion": 2 * RESERVED_SEED + 2}  # No network meets these people.
People = list[list[Record]]


@dataclass(frozen=True)
class Shots:
    """Paired as `evaluate` pairs them: VIS against NIR if there are both, and otherwise each with each."""

    probes: list[Strip]
    references: list[Strip]  # The same list, within one spectrum.
    genuine: np.ndarray  # (probes, references)
    impostor: np.ndarray
    person: np.ndarray  # A number for each probe's.
    data: dict[str, Any]  # For the model's history.

    @classmethod
    def simulated(cls, purpose: str, seed: int, images: int) -> "Shots":
        def pair(person: int) -> tuple[Strip, Strip]:
            eye = make_eye(SIMULATOR_SEEDS[purpose], seed << 20 | person, person % 2)
            return take_strip(eye, "vis", 0), take_strip(eye, "nir", 0)

        probes, references = zip(*in_order(pair, range(images // 2)), strict=True)
        same = np.eye(len(probes), dtype=bool)
        return cls(list(probes), list(references), same, ~same, np.arange(len(probes)), SIMULATED)

    @classmethod
    def of(cls, photos: Photos, model: Model, people: People, images: int) -> "Shots":
        """Of the first people, as many as fit within `images`, and at least two."""
        count = max(2, int(np.searchsorted(np.cumsum([len(person) for person in people]), images, side="right")))
        read = list(photos.read(model, [record for person in people[:count] for record in person]))
        strips = {id(record): eye.strip for record, eye in read}
        if not read:
            raise TrainingError(f"no photo is usable: {next(iter(photos.refusals.values()))}")
        trial = Trial(Split([], [record for record, _ in read]), PROTOCOLS["default"])
        counted, mated = map(np.vstack, zip(*((one.counted, one.mated) for one in trial.blocks()), strict=True))
        genuine, impostor = counted & mated, counted & ~mated
        if not (genuine.any() and impostor.any()):
            raise TrainingError("too few photos are usable to make both genuine and impostor pairs")
        probes, references = ([strips[id(trial.images[n])] for n in side] for side in (trial.probes, trial.references))
        references = probes if len(trial.images) == len(probes) else references
        data = photos.account(sorted({record.identity[0] for record in trial.images}))
        return cls(probes, references, genuine, impostor, trial.person[trial.probes], data)


def people_with_mates(records: Sequence[Record], without: Collection[str] = ()) -> People:
    """Each person's first shots of each eye that makes a genuine pair, in a shuffled order of people."""
    across = len({record.spectrum for record in records}) == len(SPECTRA)
    people: dict[str, list[Record]] = {}
    for (subject, _), shots in groupby(records, lambda record: record.identity):
        kept = [one for _, own in groupby(shots, lambda record: record.spectrum) for one in list(own)[:SHOTS]]
        if subject not in without and len({one.spectrum for one in kept} if across else kept) > 1:
            people.setdefault(subject, []).extend(kept)
    return [people[subject] for subject in sorted(people, key=shuffle_key)]
