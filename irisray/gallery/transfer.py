"""Copies of a gallery: a backup of all of it, and its entries as Parquet."""

from collections.abc import Callable, Iterator
from dataclasses import fields, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import sqlalchemy as sql
from pyarrow import parquet
from sqlalchemy import select

from irisray.data.records import clean_label
from irisray.errors import GalleryError, SettingsError, SourceError, UnusableImage
from irisray.gallery import schema
from irisray.gallery.crops import strip_again
from irisray.gallery.database import Database
from irisray.gallery.enrolment import settled
from irisray.gallery.schema import state
from irisray.gallery.session import Session
from irisray.gallery.store import Entry, Event, Store, Superseded, whole_entries
from irisray.locations import Location, writing
from irisray.matching.matchers import Matcher, bytes_of, make_matcher, sound
from irisray.parallel import in_order
from irisray.results import Enrolment

ROWS_AT_ONCE = 512
BINARY = ("template", "png")
COLUMNS = pa.schema(
    [(name, pa.binary() if name in BINARY else pa.string()) for name in (*(one.name for one in fields(Entry)), "model")]
)


def back_up(store: Store, target: Database) -> None:
    """Every table as it stood at one moment, into a new gallery."""

    def fill(connection: sql.Connection) -> None:
        with store.database.reading() as source:
            for table in schema.metadata.sorted_tables:
                # The log's ids are left to the target, whose own counter must go on from them.
                columns = [one for one in table.c if one is not schema.audit.c.id]
                for rows in streamed(source, select(*columns).order_by(*table.primary_key)):
                    connection.execute(table.insert(), [row._asdict() for row in rows])

    if target.exists():
        raise GalleryError(f"{target.name} already holds a gallery: choose a new folder or an empty database")
    store.log([Event("backup", "begun")])
    if not target.create(fill):
        raise GalleryError(f"another gallery was made in {target.name} meanwhile")


def streamed(connection: sql.Connection, query: sql.Select) -> Iterator[Any]:
    """Its rows, a few at a time."""
    return connection.execute(query, execution_options={"yield_per": ROWS_AT_ONCE}).partitions(ROWS_AT_ONCE)


def export_entries(store: Store, file: Location, with_crops: bool) -> int:
    if file.suffix.lower() != ".parquet":
        raise SettingsError(f"an export is a .parquet file, not {file}")
    store.log([Event("export", "with crops" if with_crops else "templates alone")])
    count = 0
    with (
        store.database.reading() as connection,
        writing(file) as partial_file,
        parquet.ParquetWriter(partial_file, COLUMNS, write_page_checksum=True, write_statistics=False) as writer,
    ):
        generation = connection.scalar(select(state.c.generation))
        fixed = {"model": store.model(connection, generation).fingerprint}
        for rows in streamed(connection, whole_entries(generation, with_crops)):
            writer.write_table(pa.Table.from_pylist([row._asdict() | fixed for row in rows], COLUMNS))
            count += len(rows)
    return count


def import_entries(opened: Callable[[], Session], file: Location) -> Iterator[Enrolment]:
    """Another model's templates are made again from their crops. Nobody who was ever deleted comes back."""
    done = 0
    for rows in _rows_of(file):
        session, named = opened(), [(f"{file}, row {done + number}", row) for number, row in enumerate(rows, 1)]
        while True:
            generation, model = session.model()
            checked = list(map(partial(_checked, matcher := make_matcher("default", model)), named))
            stale = [place for place, (_, entry) in enumerate(checked) if entry and not entry.template]
            for place, remade in zip(
                stale, in_order(partial(_remade, matcher), (checked[one] for one in stale)), strict=True
            ):
                checked[place] = remade
            try:
                fates = iter(session.store.add([entry for _, entry in checked if entry], generation, since=-1))
                break
            except Superseded:
                continue
        yield from (settled(result, next(fates)) if entry else result for result, entry in checked)
        done += len(rows)


def _rows_of(file: Location) -> Iterator[list[dict[str, Any]]]:
    try:
        with file.open("rb") as handle:
            table = parquet.ParquetFile(handle, page_checksum_verification=True)
            if missing := [name for name in COLUMNS.names if name not in table.schema_arrow.names]:
                raise SourceError(f"{file} is not from `irisray gallery export`: it has no column {missing[0]!r}")
            for batch in table.iter_batches(ROWS_AT_ONCE, columns=COLUMNS.names):
                yield batch.select(COLUMNS.names).cast(COLUMNS).to_pylist()
    except (OSError, pa.ArrowException) as error:
        raise SourceError(f"{file} can't be read as Parquet: {error}") from None


def _checked(matcher: Matcher, named: tuple[str, dict[str, Any]]) -> tuple[Enrolment, Entry | None]:
    """An entry whose template must be made again has an empty one."""
    name, row = named
    result = Enrolment(name, row["subject"] or "", row["eye"] or "", "unusable")
    try:
        subject, eye, spectrum, digest = (clean_label(kind, row[kind]) for kind in COLUMNS.names[:4])
    except SourceError as error:
        return replace(result, reason=str(error)), None
    if not (subject and eye and spectrum and digest) or (row["png"] is None) != (row["outline"] is None):
        return replace(result, reason="it lacks a label, its digest, or half of its crop"), None
    template = row["template"] if row["model"] == matcher.model.fingerprint else b""
    if len(template or b"") != matcher.layout.itemsize or not sound(np.frombuffer(template, matcher.layout)):
        if row["png"] is None:
            cause = "damaged" if row["model"] == matcher.model.fingerprint else f"of another model, {row['model']}"
            return replace(result, reason=f"its template is {cause}, and it has no crop to make one from"), None
        template = b""
    entry = Entry(subject, eye, spectrum, digest, template, row["png"], row["outline"])
    return Enrolment(name, subject, eye, "enrolled", None, spectrum, False), entry


def _remade(matcher: Matcher, checked: tuple[Enrolment, Any]) -> tuple[Enrolment, Entry | None]:
    result, entry = checked
    try:
        strip = strip_again(entry.png, entry.outline, entry.spectrum, matcher.model)
    except UnusableImage as refusal:
        return replace(result, status="unusable", reason=f"its crop can't be used: {refusal}"), None
    return result, replace(entry, template=bytes_of(matcher.enrol([matcher.encode(strip)]))[0])
