"""An image encoded once for several matchers, and the scores of all pairs of such images."""

import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import safetensors.numpy

from irisray.data.records import Record
from irisray.errors import UnusableImage
from irisray.eye.strip import at_low_resolution
from irisray.matching.freedom import Freedom
from irisray.matching.matchers import BATCH, Encoded, Matcher, Probes, make_matcher
from irisray.matching.model import Model
from irisray.parallel import in_order

LOW = "@low"  # After the name of a matcher or a feature that works at low resolution.


@dataclass(frozen=True)
class Sample:
    """An unusable image has a `reason`, and nothing else."""

    features: Encoded = field(default_factory=dict)
    traits: dict[str, float] = field(default_factory=dict)  # What results are broken down by.
    reason: str | None = None

    def to_bytes(self) -> bytes:
        about = np.frombuffer(json.dumps([self.traits, self.reason]).encode(), np.uint8)
        return safetensors.numpy.save({**self.features, "about": about})

    @classmethod
    def from_bytes(cls, content: bytes) -> "Sample":
        arrays = safetensors.numpy.load(content)
        traits, reason = json.loads(arrays.pop("about").tobytes())
        return cls(arrays, traits, reason)

    def encoded_for(self, matcher: str) -> Encoded:
        low = matcher.endswith(LOW)
        return {name.removesuffix(LOW): one for name, one in self.features.items() if name.endswith(LOW) == low}


@dataclass(frozen=True)
class Encoder:
    """Makes the features that the named matchers need."""

    model: Model
    names: tuple[str, ...]
    freedom: Freedom = field(default_factory=Freedom)

    def __post_init__(self) -> None:
        for name in self.names:
            self.matcher(name)

    def matcher(self, name: str) -> Matcher:
        return make_matcher(name.removesuffix(LOW), self.model, self.freedom)

    def lacking(self, present: Collection[str]) -> dict[str, Matcher]:
        """By the suffix of each resolution, a matcher that encodes just the features that aren't present."""
        matchers = {}
        for suffix in ("", LOW):
            own = [self.matcher(name) for name in self.names if name.endswith(LOW) == bool(suffix)]
            features = {one: None for matcher in own for one in matcher.features if one.name + suffix not in present}
            if features:
                matchers[suffix] = replace(own[0], features=tuple(features))
        return matchers

    def encode(self, record: Record, present: Collection[str] = ()) -> Sample:
        eye = record.read(self.model.reader)
        if isinstance(eye, UnusableImage):
            return Sample(reason=str(eye))
        strip = eye.strip
        features = {
            name + suffix: encoded
            for suffix, matcher in self.lacking(present).items()
            for name, encoded in matcher.encode(at_low_resolution(strip) if suffix else strip).items()
        }
        traits = {"grey_level": float(np.median(strip.pixels[strip.mask])), **eye.quality}
        return Sample(features, traits)


Side = Sequence[tuple[Sample, Encoder]]


def score_rows(probes: Side, references: Side, names: tuple[str, str]) -> Iterator[np.ndarray]:
    """Each probe's scores. `names` are the matcher's for the probes and for the references.

    A score is NaN where an image was unusable, or where the two had different encoders.
    """

    def usable(side: Side, encoder: Encoder, name: str) -> dict[int, Encoded]:
        return {n: one.encoded_for(name) for n, (one, its) in enumerate(side) if its == encoder and not one.reason}

    enrolled = {}
    for encoder in {encoder for _, encoder in references}:
        if columns := usable(references, encoder, names[1]):
            enrolled[encoder] = list(columns), encoder.matcher(names[1]).enrol(list(columns.values()))

    def block(start: int) -> np.ndarray:
        some = probes[start : start + BATCH]
        scores = np.full((len(some), len(references)), np.nan, np.float32)
        for encoder, (columns, templates) in enrolled.items():
            if rows := usable(some, encoder, names[0]):
                ready = Probes(encoder.matcher(names[0]), list(rows.values()))
                scores[np.ix_(list(rows), columns)] = ready.scores(templates)
        return scores

    for scores in in_order(block, range(0, len(probes), BATCH)):
        yield from scores
