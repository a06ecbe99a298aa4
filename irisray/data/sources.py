"""SOURCE, as every command takes it: images, folders, known sets and manifests."""

import io
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from irisray.data import manifest
from irisray.data.layouts import recognise
from irisray.data.records import Record, clean_label
from irisray.errors import SourceError, UnusableImage
from irisray.eye import iso
from irisray.eye.photo import ImageLike, read_content
from irisray.locations import S3Path, locate

Source = ImageLike | Record | Iterable[ImageLike | Record]
JPEG_SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".jp2", ".j2k", ".jpf", ".jpx"}
PICTURE_SUFFIXES = {*JPEG_SUFFIXES, ".png", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm", ".heic", ".heif", ".hif"}
IMAGE_SUFFIXES = {*PICTURE_SUFFIXES, *iso.SUFFIXES}


def collect(
    source: Source, subject: str | None = None, eye: str | None = None, spectrum: str | None = None
) -> list[Record]:
    """Every image of the source, in order. The labels apply to those that have none of their own."""
    given = {"subject": subject, "eye": eye, "spectrum": spectrum}
    labels: dict[str, Any] = {kind: text for kind, raw in given.items() if (text := clean_label(kind, raw))}
    if isinstance(source, io.IOBase) or not isinstance(source, Iterable | os.PathLike | S3Path | Record):
        raise SourceError(f"give an image as a path, bytes or an array, not as {type(source).__name__}")
    items = [source] if isinstance(source, str | os.PathLike | S3Path | bytes | np.ndarray | Record) else source
    records: list[Record] = []
    for number, item in enumerate(items, 1):
        if isinstance(item, Record):
            records.append(item)
        else:
            records += (one for file in _expand(item, number, "subject" not in labels) for one in images_in(file))
    if not records:
        raise SourceError("no images were given")
    return [_labelled(record, labels) for record in records] if labels else records


def _expand(item: ImageLike, number: int, by_layout: bool) -> Iterator[Record]:
    if isinstance(item, bytes | np.ndarray):
        yield Record(f"image {number}", item)
    elif os.path.isdir(str(place := locate(item))):  # noqa: PTH112 - Path.is_dir raises for an overlong name.
        records = _some(_folder(Path(str(place))), item)
        yield from recognise(records) if by_layout else records
    elif place.suffix.lower() in manifest.SUFFIXES:
        yield from _some(manifest.read_manifest(place), item)
    else:
        yield Record(str(item), place)


def images_in(file: Record) -> list[Record]:
    """An ISO record names each image's eye, and may hold both. Listed with an eye, it gives only that one."""
    image = file.image
    if isinstance(image, np.ndarray) or not _may_be_record(image):
        return [file]
    try:
        eyes = [one.eye for one in iso.representations(read_content(image))]
    except UnusableImage:
        return [file]  # Reading it gives the reason.
    listed = file.eye if file.eye != "unknown" else None
    parts = [part for part, eye in enumerate(eyes) if not listed or eye in (listed, None)]
    if not parts:
        raise SourceError(f"{file.name} is listed as a {listed} eye, and its own header says {eyes[0]}")
    return [
        replace(
            file,
            name=f"{file.name}#{part + 1}" if len(parts) > 1 else file.name,
            eye=eyes[part] or file.eye,
            part=part if len(eyes) > 1 else None,
        )
        for part in parts
    ]


def _may_be_record(image: str | os.PathLike[str] | S3Path | bytes) -> bool:
    """A pipe can be read only once, so it isn't looked into."""
    if isinstance(image, bytes):
        return image.startswith(iso.MAGIC)
    place = locate(image)
    return place.suffix.lower() not in PICTURE_SUFFIXES and (isinstance(place, S3Path) or os.path.isfile(place))  # noqa: PTH113


def _folder(folder: Path) -> list[Record]:
    """Its images at any depth, through links too, without hidden files and folders."""

    def refuse(error: OSError) -> None:
        raise SourceError(f"{error.filename} can't be read: {error.strerror}")

    images: list[Path] = []
    visited = set()
    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(parent)) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        images += (Path(parent, name) for name in files if not name.startswith("."))
    return [Record(str(path), path) for path in sorted(images) if path.suffix.lower() in IMAGE_SUFFIXES]


def _some(records: list[Record], origin: object) -> list[Record]:
    if not records:
        raise SourceError(f"{origin} holds no images")
    return records


def _labelled(record: Record, labels: dict[str, Any]) -> Record:
    for kind, text in labels.items():
        if getattr(record, kind) not in (None, text):
            raise SourceError(f"{record.name} is listed with {kind} {getattr(record, kind)!r}, but {text!r} was given")
    return replace(record, **labels)
