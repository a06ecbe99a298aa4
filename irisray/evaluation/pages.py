"""Self-contained pages, in which users' text stays text."""

import base64
from typing import Any

import jinja2

from irisray.data.records import Record
from irisray.errors import UnusableImage
from irisray.eye.pictures import draw_eye, encode


def render_page(template: str, **values: Any) -> str:
    pages = jinja2.Environment(loader=jinja2.PackageLoader("irisray.evaluation"), autoescape=True, trim_blocks=True)
    return pages.get_template(template).render(values, data_url=_data_url, picture=_picture)


def _data_url(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _picture(record: Record) -> str | None:
    eye = record.read()
    return None if isinstance(eye, UnusableImage) else _data_url(encode(draw_eye(eye), "JPEG"), "jpeg")
