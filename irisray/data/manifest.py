"""Manifests: tables of `path,subject,eye,spectrum`, as people save them."""

import csv
import io
import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from irisray.data.records import LABELS, Record, clean_label
from irisray.errors import SourceError

SUFFIXES = (".csv", ".tsv", ".txt", ".parquet")
SEPARATORS = ",;\t|"
HEADER_WITHIN = 20  # Rows: a title may stand above the header.
Rows = Iterator[tuple[int, list[str]]]


def read_manifest(manifest: Path) -> list[Record]:
    """One record for each row that isn't empty. Paths are relative to the manifest."""
    try:
        rows = _parquet_rows(manifest) if manifest.suffix.lower() == ".parquet" else _text_rows(manifest)
        return list(_records(manifest, rows))
    except UnicodeDecodeError:
        raise SourceError(f"{manifest} is not UTF-8 text: save it as 'CSV UTF-8'") from None
    except FileNotFoundError:
        raise SourceError(f"{manifest} is missing") from None
    except (OSError, ValueError, csv.Error) as error:
        raise SourceError(f"{manifest} can't be read: {error}") from None


def _records(manifest: Path, rows: Rows) -> Iterator[Record]:
    header = _names(next(rows)[1])
    for name in ("path", *LABELS):
        if header.count(name) > 1:
            raise SourceError(f"{manifest} has more than one {name!r} column")
    seen: dict[str, tuple[int, dict[str, Any]]] = {}
    for number, row in rows:
        cells = [cell.strip() for cell in row]
        if not any(cells) or _names(cells) == header:
            continue
        try:
            if any(cells[len(header) :]):
                raise SourceError(
                    "it has more cells than the header; put quotes round a value that holds the separator"
                )
            named = dict(zip(header, cells, strict=False))
            if any("\n" in named.get(name, "") for name in ("path", *LABELS)) or "\n" in row[-1][-1:]:
                raise SourceError("a quote is left open, or a path or label has a line break")
            if not (path := named.get("path")):
                raise SourceError("it has no path")
            labels: dict[str, Any] = {kind: clean_label(kind, named.get(kind)) for kind in LABELS}
            image = manifest.parent / path.replace("\\", "/")
            first, first_labels = seen.setdefault(os.path.normpath(image), (number, labels))
            if first_labels != labels:
                raise SourceError(f"{path} is also in row {first}, with other labels")
        except SourceError as error:
            raise SourceError(f"{manifest}, row {number}: {error}") from None
        yield Record(path, image, **labels)


def _names(header: list[str]) -> list[str]:
    return [re.sub(r"\W+", "", cell).lower() for cell in header]


def _text_rows(manifest: Path) -> Rows:
    """Numbered rows from the header on. The header is the row with a `path` cell, which also tells the separator."""
    text = manifest.read_text("utf-8-sig")

    def split(separator: str) -> Rows:
        return enumerate(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True), 1)

    headers = [
        (len(row), -number, separator)
        for separator in SEPARATORS
        for number, row in islice(split(separator), HEADER_WITHIN)
        if "path" in _names(row)
    ]
    if not headers:
        raise SourceError(f"{manifest} has no header with a 'path' column")
    _, above, separator = max(headers, key=lambda header: header[:2])
    return islice(split(separator), -above - 1, None)


def _parquet_rows(manifest: Path) -> Rows:
    from pyarrow import parquet  # Slow to import, and most manifests are text.

    table = parquet.read_table(manifest)
    if "path" not in _names(table.column_names):
        raise SourceError(f"{manifest} has no 'path' column")
    yield 0, table.column_names
    for number, row in enumerate(zip(*(column.to_pylist() for column in table.columns), strict=True), 1):
        yield number, ["" if cell is None else str(cell) for cell in row]
