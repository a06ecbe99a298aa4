"""An image encoded once for several matchers, and the scores of all pairs of such images."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import safetensors.numpy

from irisray.data.records import Record
from irisray.errors import UnusableImage
from irisray.eye.strip import at_low_resolution
from irisray.matching.matchers import Matcher, make_matcher
from irisray.matching.model import Model
from irisray.matching.templates import Freedom
from irisray.parallel import in_order

PROBES_AT_ONCE = 32


def feature_name(matcher: str, low_resolution: bool = False) -> str:
    return f"{matcher}@low" if low_resolution else matcher


@dataclass(frozen=True)
class Sample:
    """An unusable image has a `reason`, and nothing else."""

    features: dict[str, np.ndarray] = field(default_factory=dict)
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


@dataclass(frozen=True)
class Encoder:
    """Makes the named features of images."""

    model: Model
    names: tuple[str, ...]
    freedom: Freedom = field(default_factory=Freedom)

    def __post_init__(self) -> None:
        for name in self.names:
            self.matcher(name)

    def matcher(self, name: str) -> Matcher:
        return make_matcher(name.removesuffix("@low"), self.model, self.freedom)

    def encode(self, record: Record) -> Sample:
        eye = record.read(self.model.reader)
        if isinstance(eye, UnusableImage):
            return Sample(reason=str(eye))
        strip = eye.strip
        features = {
            name: self.matcher(name).encode(at_low_resolution(strip) if name.endswith("@low") else strip)
            for name in self.names
        }
        traits = {"grey_level": float(np.median(strip.pixels[strip.mask])), **eye.quality}
        return Sample(features, traits)


def score_rows(
    matcher: Matcher, probes: Sequence[Sample], references: Sequence[Sample], names: tuple[str, str]
) -> Iterator[np.ndarray]:
    """Each probe's scores, NaN where an image was unusable. `names` are the probes' and the references' features."""
    columns = [column for column, sample in enumerate(references) if not sample.reason]
    enrolled = matcher.enrol(np.stack([references[one].features[names[1]] for one in columns])) if columns else None

    def block(start: int) -> np.ndarray:
        samples = probes[start : start + PROBES_AT_ONCE]
        scores = np.full((len(samples), len(references)), np.nan, np.float32)
        rows = [row for row, sample in enumerate(samples) if not sample.reason]
        if rows and enrolled is not None:
            features = np.stack([samples[row].features[names[0]] for row in rows])
            scores[np.ix_(rows, columns)] = matcher.compare(features, enrolled)
        return scores

    for scores in in_order(block, range(0, len(probes), PROBES_AT_ONCE)):
        yield from scores
