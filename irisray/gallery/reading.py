"""From an image to what a search or an enrolment needs of it, in two steps so that the networks can take batches."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from irisray.data.records import Record
from irisray.errors import UnusableImage
from irisray.eye.photo import Spectrum
from irisray.eye.pictures import encode
from irisray.eye.strip import Strip
from irisray.gallery.crops import outline_text
from irisray.matching.features import Grain
from irisray.matching.freedom import Freedom
from irisray.matching.matchers import Encoded, bytes_of, make_matcher
from irisray.matching.model import Model


@dataclass(frozen=True)
class Reading:
    """A usable image. The last four fields are filled only for one that is to be kept."""

    spectrum: Spectrum
    spectrum_assumed: bool
    encoded: Encoded = field(default_factory=dict)
    digest: str = ""
    png: bytes | None = None
    outline: str | None = None
    template: bytes = b""


@dataclass(frozen=True)
class Seen:
    """A reading that waits for the networks."""

    reading: Reading
    strip: Strip
    grains: list[Grain]
    freedom: Freedom


def look(model: Model, record: Record, freedom: Freedom, keep: bool) -> Seen | UnusableImage:
    eye = record.read(model.reader)
    if isinstance(eye, UnusableImage):
        return eye
    reading = Reading(eye.strip.spectrum, eye.spectrum_assumed)
    if keep:
        reading = replace(reading, digest=eye.digest, png=encode(eye.crop), outline=outline_text(eye.crop_outline))
    return Seen(reading, eye.strip, [Grain.of(view, model) for view in freedom.views(eye.strip)], freedom)


def finished(model: Model, batch: Sequence[Seen]) -> list[Reading]:
    """An image's reading doesn't depend on the others."""
    readings = [one.reading for one in batch]
    for freedom in {one.freedom for one in batch}:
        matcher = make_matcher("default", model, freedom)
        own = {place: one for place, one in enumerate(batch) if one.freedom == freedom}
        grains = [grain for one in own.values() for grain in one.grains]
        for place, encoded in zip(own, matcher.encode_all([one.strip for one in own.values()], grains), strict=True):
            readings[place] = replace(readings[place], encoded=encoded)
    if kept := [place for place, one in enumerate(readings) if one.digest]:
        templates = make_matcher("default", model).enrol([readings[place].encoded for place in kept])
        for place, template in zip(kept, bytes_of(templates), strict=True):
            readings[place] = replace(readings[place], template=template)
    return readings
