"""Manifests: tables of `path,subject,eye,spectrum`, as people save them."""

import csv
import io
import math
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from irisray.data.records import LABELS, Record, clean_label
from irisray.errors import SourceError
from irisray.eye import iso
from irisray.locations import Location, locate

SUFFIXES = (".csv", ".tsv", ".txt", ".parquet")
SEPARATORS = ",;\t|"
HEADER_WITHIN = 20  # Rows: a title may stand above the header.
COLUMNS = ("path", *LABELS)
Rows = Iterator[tuple[int, list[str]]]


def read_manifest(manifest: Location) -> list[Record]:
    """One record for each row that isn't empty. Paths are relative to the manifest."""
    records, folder = [], manifest.parent
    seen: dict[object, tuple[int, Record]] = {}
    for number, row in read_table(manifest, "path"):
        try:
            labels: dict[str, Any] = {kind: clean_label(kind, row.get(kind)) for kind in LABELS}
        except SourceError as error:
            raise SourceError(f"{manifest}, row {number}: {error}") from None
        image = locate(row["path"].replace("\\", "/"), within=folder)
        records.append(record := Record(row["path"], image, **labels))
        first, earlier = seen.setdefault(
            (record.place, record.eye if image.suffix.lower() in iso.SUFFIXES else None), (number, record)
        )
        if earlier.labels != record.labels:
            raise SourceError(f"{manifest}, row {number}: {record.name} is also in row {first}, with other labels")
    return records


def read_table(table: Location, key: str) -> list[tuple[int, dict[str, str]]]:
    """Each row that isn't empty, with its number. The header is the row that has `key`, which no row may lack."""
    try:
        split = _parquet_rows if table.suffix.lower() == ".parquet" else _text_rows
        return list(_named(table, split(table.read_bytes(), key), key))
    except UnicodeDecodeError:
        raise SourceError(f"{table} is not UTF-8 text: save it as 'CSV UTF-8'") from None
    except FileNotFoundError:
        raise SourceError(f"{table} is missing") from None
    except (OSError, ValueError, csv.Error) as error:
        raise SourceError(f"{table} can't be read: {error}") from None


def _named(table: Location, rows: Rows, key: str) -> Iterator[tuple[int, dict[str, str]]]:
    header = _names(next(rows, (0, []))[1])
    if key not in header:
        raise SourceError(f"{table} has no header with a {key!r} column")
    if twice := [name for name in COLUMNS if header.count(name) > 1]:
        raise SourceError(f"{table} has more than one {twice[0]!r} column")
    for number, row in rows:
        cells = [cell.strip() for cell in row]
        named = dict(zip(header, cells, strict=False))
        if not any(cells) or _names([named.get(key, "")]) == [key]:
            continue
        if any(cells[len(header) :]):
            fault = "it has more cells than the header; put quotes round a value that holds the separator"
        elif row[-1].endswith("\n") or any("\n" in named.get(name, "") for name in COLUMNS):
            fault = "a quote is left open, or a path or label has a line break"
        elif not named.get(key):
            fault = f"it has no {key}"
        else:
            yield number, named
            continue
        raise SourceError(f"{table}, row {number}: {fault}")


def _names(header: list[str]) -> list[str]:
    return [re.sub(r"\W+", "", cell).lower().replace("probeid", "probe_id") for cell in header]


def _text_rows(content: bytes, key: str) -> Rows:
    """Numbered rows from the header on. The header also tells the separator."""
    text = content.decode("utf-8-sig") + "\n"  # So that a quote left open always ends in a line break.

    def split(separator: str) -> Rows:
        return enumerate(csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True), 1)

    headers = [
        (len(row), -number, separator)
        for separator in SEPARATORS
        for number, row in islice(split(separator), HEADER_WITHIN)
        if key in _names(row)
    ]
    if headers:
        _, place, separator = max(headers, key=lambda header: header[:2])
        yield from islice(split(separator), -place - 1, None)


def _parquet_rows(content: bytes, _key: str) -> Rows:
    from pyarrow import parquet  # Slow to import, and most manifests are text.

    table = parquet.ParquetFile(io.BytesIO(content)).read()
    yield 0, table.column_names
    for number, row in enumerate(zip(*(column.to_pylist() for column in table.columns), strict=True), 1):
        yield number, [_cell_text(cell) for cell in row]


def _cell_text(cell: object) -> str:
    """pandas stores a column of whole numbers as floats, with NaN for its blanks."""
    if isinstance(cell, float) and (cell.is_integer() or math.isnan(cell)):
        return "" if math.isnan(cell) else str(int(cell))
    return "" if cell is None else cell.decode() if isinstance(cell, bytes) else str(cell)
