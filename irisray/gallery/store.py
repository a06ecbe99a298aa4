"""The database that holds a gallery. It is the truth: everything else can be rebuilt from it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import sqlalchemy as sql
from sqlalchemy import func, select

from irisray.errors import GalleryError
from irisray.gallery import schema
from irisray.gallery.schema import crops, entries, state
from irisray.kernels.elastic import CODE_SHAPE
from irisray.matching.model import Model
from irisray.matching.templates import Template

FILE = "gallery.sqlite"
PRAGMAS = ("page_size=16384", "journal_mode=WAL", "synchronous=FULL", "secure_delete=ON", "foreign_keys=ON")
WAIT_SECONDS = 60
CHUNK = 8192
Label = tuple[str, str]  # Subject and eye.


@dataclass(frozen=True)
class Entry:
    """One image, ready to be stored."""

    label: Label
    spectrum: str
    digest: str
    template: Template
    png: bytes
    outline: str


@dataclass(frozen=True)
class Chunk:
    """Some stored templates."""

    labels: list[Label]
    codes: np.ndarray
    embeddings: np.ndarray


@dataclass(frozen=True)
class Changes:
    """What takes a reader from the change that it has seen to `change`."""

    change: int
    start_again: bool  # Something was deleted, so `chunks` is the whole gallery.
    chunks: Iterator[Chunk]


class Store:
    """Each method is one transaction."""

    def __init__(self, folder: Path, create_with: Model | None = None) -> None:
        """Open the gallery in `folder`. With a model, create it if there is none."""
        self._folder, file = folder, folder / FILE
        if not file.is_file():
            if create_with is None:
                raise GalleryError(f"{folder} is not a gallery: `irisray enroll` creates one")
            try:
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                file.touch(0o600)  # SQLite gives its journal the same mode.
            except OSError as error:
                raise GalleryError(f"can't create a gallery in {folder}: {error.strerror}") from None
        arguments = {"timeout": WAIT_SECONDS, "isolation_level": None}
        url = sql.URL.create("sqlite", database=str(file.resolve()))
        self._engine = sql.create_engine(url, connect_args=arguments, hide_parameters=True)
        sql.event.listen(self._engine, "connect", _configure)
        with self._transaction(write=create_with is not None) as database:
            tables = sql.inspect(database).get_table_names()
            if create_with is not None and not tables:
                _create(database, create_with)
            elif not set(tables) >= set(schema.metadata.tables):
                raise GalleryError(f"{file} holds no gallery")
            if (version := database.scalar(select(state.c.version))) != schema.VERSION:
                raise GalleryError(
                    f"{folder} has format {version}, and this irisray reads {schema.VERSION}: upgrade irisray"
                )
            description, weights = database.execute(select(schema.model)).one()
        self.model = Model.from_files(description, weights, f"the model in {folder}")

    def close(self) -> None:
        self._engine.dispose()

    def add(self, batch: Sequence[Entry]) -> list[Label | None]:
        """Store the new pictures. For each entry, returns whose it already was, or None if it was new."""
        with self._transaction(write=True) as database:
            known = select(entries.c.digest, entries.c.subject, entries.c.eye)
            known = known.where(entries.c.digest.in_([entry.digest for entry in batch]))
            owners = {digest: (subject, eye) for digest, subject, eye in database.execute(known)}
            earlier, new = [], []
            for entry in batch:
                earlier.append(owners.get(entry.digest))
                if entry.digest not in owners:
                    owners[entry.digest] = entry.label
                    new.append(entry)
            if new:
                last = database.scalar(
                    state.update().values(change=state.c.change + len(new)).returning(state.c.change)
                )
                rows = [_row(number, entry) for number, entry in enumerate(new, last - len(new) + 1)]
                for table in (entries, crops):
                    database.execute(table.insert(), [{one.name: row[one.name] for one in table.c} for row in rows])
            return earlier

    def delete(self, subjects: Sequence[str]) -> int:
        """Remove everything of these people, or nothing if one is unknown. Returns how many templates went."""
        with self._transaction(write=True) as database:
            database.execute(state.update().values(change=state.c.change + 1, last_deletion=state.c.change + 1))
            counts = {
                one: database.execute(entries.delete().where(entries.c.subject == one)).rowcount
                for one in dict.fromkeys(subjects)
            }
            if unknown := [subject for subject, count in counts.items() if not count]:
                raise GalleryError(
                    f"{self._folder} has no subject {', '.join(map(repr, unknown))}: nothing was deleted"
                )
        with self._connection() as database:
            database.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")  # The journal still holds the old pages.
        return sum(counts.values())

    def counts(self) -> tuple[int, int, int]:
        """Subjects, eyes and templates."""
        eyes = (
            select(entries.c.subject, func.count().label("images"))
            .group_by(entries.c.subject, entries.c.eye)
            .subquery()
        )
        totals = select(func.count(eyes.c.subject.distinct()), func.count(), func.coalesce(func.sum(eyes.c.images), 0))
        with self._transaction() as database:
            subjects, eye_count, templates = database.execute(totals).one()
        return subjects, eye_count, templates

    @contextmanager
    def changes_since(self, seen: int) -> Iterator[Changes]:
        """One consistent view, which lasts while its chunks are read."""
        with self._transaction() as database:
            change, last_deletion = database.execute(select(state.c.change, state.c.last_deletion)).one()
            start_again = last_deletion > seen
            wanted = select(entries.c.subject, entries.c.eye, entries.c.code, entries.c.embedding)
            rows = database.execute(wanted.where(entries.c.id > (0 if start_again else seen)).order_by(entries.c.id))
            yield Changes(change, start_again, map(_chunk, rows.partitions(CHUNK)))

    @contextmanager
    def _connection(self) -> Iterator[sql.Connection]:
        try:
            with self._engine.connect() as database:
                yield database
        except sql.exc.DBAPIError as error:
            raise GalleryError(f"the gallery in {self._folder} can't be used: {error.orig}") from None

    @contextmanager
    def _transaction(self, write: bool = False) -> Iterator[sql.Connection]:
        with self._connection() as database:
            database.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
            yield database
            database.commit()


def _configure(connection: Any, _record: Any) -> None:
    for pragma in PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")


def _create(database: sql.Connection, model: Model) -> None:
    schema.metadata.create_all(database)
    description, weights = model.to_files()
    database.execute(schema.model.insert().values(description=description, weights=weights))
    database.execute(state.insert().values(version=schema.VERSION, change=0, last_deletion=0))


def _row(number: int, entry: Entry) -> dict[str, Any]:
    subject, eye = entry.label
    code, embedding = entry.template.code.tobytes(), entry.template.embedding.astype("<f2").tobytes()
    return vars(entry) | {"id": number, "subject": subject, "eye": eye, "code": code, "embedding": embedding}


def _chunk(rows: Sequence[Any]) -> Chunk:
    codes = np.frombuffer(b"".join(row.code for row in rows), np.uint64).reshape(-1, *CODE_SHAPE)
    embeddings = np.frombuffer(b"".join(row.embedding for row in rows), "<f2").reshape(len(rows), -1)
    return Chunk([(row.subject, row.eye) for row in rows], codes, embeddings)
