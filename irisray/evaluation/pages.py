"""Self-contained pages, in which users' text stays text."""

from collections.abc import Callable
from typing import Any

import jinja2

from irisray.data.records import Record
from irisray.errors import UnusableImage
from irisray.eye.pictures import data_url, draw_eye, encode
from irisray.eye.reader import Reader


def render_page(template: str, reader_of: Callable[[Record], Reader], **values: Any) -> str:
    pages = jinja2.Environment(loader=jinja2.PackageLoader("irisray.evaluation"), autoescape=True, trim_blocks=True)
    return pages.get_template(template).render(
        values, data_url=data_url, picture=lambda record: _picture(record, reader_of(record))
    )


def _picture(record: Record, reader: Reader) -> str | None:
    eye = record.read(reader)
    return None if isinstance(eye, UnusableImage) else data_url(encode(draw_eye(eye), "JPEG"), "jpeg")
