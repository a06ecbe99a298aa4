"""Report what the segmenter makes of each image."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from irisray.data.records import Record
from irisray.errors import UnusableImage
from irisray.eye.pictures import draw_eye, encode
from irisray.eye.reader import Eye, Reader
from irisray.locations import write
from irisray.parallel import in_order
from irisray.results import Inspection


def picture_name(number: int, record: Record) -> str:
    stem = re.sub(r"[^\w-]+", "_", Path(record.name).stem)[:50]
    return f"{number:04}_{stem}.png"


def inspect_each(records: list[Record], reader: Reader, pictures: Path | None = None) -> Iterator[Inspection]:
    """With `pictures`, each usable eye is also drawn there, under its number and name."""

    def inspect(numbered: tuple[int, Record]) -> Inspection:
        number, record = numbered
        eye = record.read(reader)
        if pictures and isinstance(eye, Eye):
            write(pictures / picture_name(number, record), encode(draw_eye(eye)))
        return inspection_of(record, eye)

    return in_order(inspect, enumerate(records, 1))


def inspection_of(record: Record, eye: Eye | UnusableImage) -> Inspection:
    if isinstance(eye, UnusableImage):
        return Inspection(record.name, usable=False, reason=str(eye))
    circles = {"pupil": eye.outline.pupil, "iris": eye.outline.iris} if eye.outline else {}
    found: dict[str, Any] = {name: {"x": circle.x, "y": circle.y, "r": circle.r} for name, circle in circles.items()}
    return Inspection(record.name, True, None, eye.strip.spectrum, eye.spectrum_assumed, quality=eye.quality, **found)
