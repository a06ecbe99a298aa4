"""The photos that a run may train on, and an account of those that it did."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

from irisray.data.protocols import check_folds, find_protocol, split
from irisray.data.records import Record
from irisray.data.sources import Source, collect
from irisray.errors import TrainingError, UnusableImage
from irisray.eye.reader import Eye
from irisray.locations import Location
from irisray.matching.model import Model
from irisray.parallel import in_order
from irisray.results import Progress, unwatched
from irisray.training.pairs import store_eye

SIMULATED = {"source": "simulator"}  # The account of a run that has no photos.


@dataclass
class Photos:
    source: Source
    protocol: str = "default"
    without_fold: str | None = None
    eyes: Path | None = None
    progress: Progress = unwatched
    refusals: dict[str, str] = field(default_factory=dict, init=False)

    def records(self) -> list[Record]:
        records = split(collect(self.source), find_protocol(self.protocol), self.eyes).training
        check_folds(records, [] if self.without_fold is None else [self.without_fold])
        return [record for record in records if record.fold != self.without_fold]

    def read(self, model: Model, records: list[Record] | None = None) -> Iterator[tuple[Record, Eye]]:
        """Some of its records, or all."""
        records = self.records() if records is None else records
        self._digest = hashlib.sha256(model.fingerprint.encode())
        eyes = self.progress(in_order(lambda record: record.read(model.reader), records), len(records))
        for record, eye in zip(records, eyes, strict=True):
            if isinstance(eye, UnusableImage):
                self.refusals[record.name] = str(eye)
            else:
                self._digest.update(repr((record.identity, eye.digest, eye.strip.spectrum)).encode())
                yield record, eye

    def store(self, model: Model, folder: Location) -> dict[str, list[Location]]:
        """Put each eye that has both spectra in a file. Returns the files by subject, in a shuffled order."""
        files: dict[str, list[Location]] = {}
        for number, ((subject, _), shots) in enumerate(groupby(self.read(model), lambda shot: shot[0].identity)):
            if store_eye(file := folder / f"{number}.safetensors", ((eye.strip, one.capture) for one, eye in shots)):
                files.setdefault(subject, []).append(file)
        if (count := sum(map(len, files.values()))) < 2:
            raise TrainingError(f"training needs at least 2 eyes with both NIR and VIS images, and found {count}")
        return dict(sorted(files.items(), key=lambda item: shuffle_key(item[0])))

    def account(self, subjects: list[str]) -> dict[str, Any]:
        return {"source": "photos", "protocol": self.protocol, "subjects": subjects, "sha256": self._digest.hexdigest()}


def shuffle_key(subject: str) -> bytes:
    """An order of people that owes nothing to their names, and that more people don't disturb."""
    return hashlib.sha256(ascii(subject).encode()).digest()
