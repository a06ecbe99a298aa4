"""Write what a cGAN makes of each image."""

from collections.abc import Iterator
from pathlib import Path

import cv2

from irisray.data.inspection import picture_name
from irisray.data.records import Record
from irisray.errors import UnusableImage
from irisray.eye.pictures import encode
from irisray.gan.settings import SCENARIOS
from irisray.locations import write
from irisray.matching.model import Model
from irisray.parallel import in_order
from irisray.results import Translation


def translate_each(records: list[Record], model: Model, scenario: str | None, out: Path) -> Iterator[Translation]:
    """Each becomes a 64x512 PNG, mid-grey where it is masked. With no `scenario`, the model's own is used."""
    scenario = model.find_scenario(scenario)
    source = SCENARIOS[scenario][0].spectrum

    def translate(numbered: tuple[int, Record]) -> Translation:
        number, record = numbered
        eye = record.read(model.reader)
        if isinstance(eye, UnusableImage):
            return Translation(record.name, None, str(eye))
        if eye.strip.spectrum != source:
            return Translation(record.name, None, f"scenario {scenario} translates {source.upper()}, and this is not")
        file = out / picture_name(number, record)
        write(file, encode(cv2.convertScaleAbs(model.translate(eye.strip, scenario), alpha=127.5, beta=127.5)))
        return Translation(record.name, str(file))

    return in_order(translate, enumerate(records, 1))
