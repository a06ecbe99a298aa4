"""Report what the segmenter makes of each image."""

import re
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import numpy as np

from irisray.data.records import Record
from irisray.errors import UnusableImage
from irisray.eye.pictures import draw_outline, draw_strip, encode
from irisray.files import write_private
from irisray.parallel import in_order
from irisray.results import Inspection


def inspect_each(records: list[Record], pictures: Path | None = None) -> Iterator[Inspection]:
    """With `pictures`, each usable eye is also drawn there, under its number and name."""

    def inspect(numbered: tuple[int, Record]) -> Inspection:
        number, record = numbered
        eye = record.read()
        if isinstance(eye, UnusableImage):
            return Inspection(record.name, usable=False, reason=str(eye))
        if pictures:
            stem = re.sub(r"[^\w-]+", "_", Path(record.name).stem)[:50]
            picture = np.vstack([draw_outline(eye), draw_strip(eye.strip)])
            write_private(pictures / f"{number:04}_{stem}.png", encode(picture))
        pupil, iris = ({"x": c.x, "y": c.y, "r": c.r} for c in (eye.outline.pupil, eye.outline.iris))
        quality = asdict(eye.quality)
        return Inspection(record.name, True, None, eye.strip.spectrum, eye.spectrum_assumed, pupil, iris, quality)

    return in_order(inspect, enumerate(records, 1))
