"""The entries of a gallery's database. It is the truth: everything else can be rebuilt from it."""

import hashlib
import secrets
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

import numpy as np
import sqlalchemy as sql
from sqlalchemy import func, select

from irisray.errors import GalleryError, NotFound
from irisray.gallery import schema
from irisray.gallery.database import Database
from irisray.gallery.schema import (
    audit,
    calibrations,
    crops,
    entries,
    models,
    runs,
    segments,
    state,
    templates,
    tombstones,
)
from irisray.matching.calibration import Calibration
from irisray.matching.model import Model

Label = tuple[str, str]  # Subject and eye.
Fate = Label | Literal["added", "deleted"]  # Of an entry that was offered: a label says whose picture it already was.
# Every search asks these, and building a statement takes longer than running it.
STATE = select(state)
LABELS = select(entries.c.id, entries.c.subject, entries.c.eye).where(entries.c.id.in_(sql.bindparam("ids")))
CALIBRATION = select(calibrations).where(
    calibrations.c.generation == state.c.generation, calibrations.c.spectrum == sql.bindparam("spectrum")
)


@dataclass(frozen=True)
class Entry:
    """One image. An entry that came as a template alone has no crop."""

    subject: str
    eye: str
    spectrum: str
    digest: str
    template: bytes
    png: bytes | None = None
    outline: str | None = None

    @property
    def origin(self) -> str:
        return "template" if self.png is None else "strip" if self.outline == "null" else "photo"


class Event(NamedTuple):
    """A line of the audit log."""

    action: str
    outcome: str
    subject: str | None = None


class Superseded(Exception):
    """The gallery was upgraded after these templates were made."""


class Store:
    """Each method is one transaction. `actor` is who the audit log names."""

    def __init__(self, database: Database, actor: str, create_with: Model | None = None) -> None:
        """With a model, create the gallery if there is none."""
        self.database, self.actor = database, actor
        if not database.exists():
            if create_with is None:
                raise GalleryError(f"{database.name} is not a gallery: `irisray enroll` creates one")
            database.create(lambda connection: _begin(connection, create_with))
        self._salt = self.standing().salt

    def standing(self) -> Any:
        """The row of `state`."""
        with self.database.reading() as connection:
            return connection.execute(STATE).one()

    def model(self, connection: sql.Connection, generation: int) -> Model:
        row = connection.execute(select(models).where(models.c.generation == generation)).one()
        return Model.from_files(row.description, row.weights, f"the model in {self.database.name}")

    @contextmanager
    def changing(self) -> Iterator[tuple[sql.Connection, Any]]:
        """A transaction that has the gallery to itself, and the row of `state` with this change counted."""
        with self.database.writing() as connection:
            yield (
                connection,
                connection.execute(state.update().values(change=state.c.change + 1).returning(state)).one(),
            )

    def add(self, batch: Sequence[Entry], generation: int, since: int) -> list[Fate]:
        """Store the new pictures, but for the people and pictures that were deleted after change `since`."""
        marks = [(self.mark(entry.subject), self.mark(entry.digest, "picture")) for entry in batch]
        with self.changing() as (connection, standing):
            if standing.generation != generation:
                raise Superseded
            owners = self._owners(connection, [entry.digest for entry in batch])
            buried = select(tombstones).where(tombstones.c.mark.in_([mark for both in marks for mark in both]))
            deleted = {row.mark for row in connection.execute(buried) if row.change > since}
            fates: list[Fate] = []
            new = []
            for entry, own in zip(batch, marks, strict=True):
                fates.append(owners.get(entry.digest) or ("added" if deleted.isdisjoint(own) else "deleted"))
                if fates[-1] == "added":
                    owners[entry.digest] = (entry.subject, entry.eye)
                    new.append(entry)
            if new:
                self._insert(connection, new, standing)
            return fates

    def delete(self, subjects: Sequence[str]) -> int:
        """Remove everything of these people, or nothing if one is unknown. Returns how many templates went."""
        with self.changing() as (connection, standing):
            gone = {
                one: connection.execute(entries.delete().where(entries.c.subject == one).returning(entries)).all()
                for one in dict.fromkeys(subjects)
            }
            if unknown := ", ".join(repr(subject) for subject, rows in gone.items() if not rows):
                raise NotFound(f"the gallery has no subject {unknown}: nothing was deleted")
            for subject, rows in gone.items():
                marks = [self.mark(subject), *(self.mark(row.digest, "picture") for row in rows)]
                connection.execute(tombstones.delete().where(tombstones.c.mark.in_(marks)))
                connection.execute(tombstones.insert(), [{"mark": mark, "change": standing.change} for mark in marks])
            renew(connection, {row.id // schema.SEGMENT for rows in gone.values() for row in rows}, cut=True)
            self.log((Event("delete", f"{len(rows)} templates", one) for one, rows in gone.items()), connection)
        return sum(map(len, gone.values()))

    def owners(self, digests: list[str]) -> dict[str, Label]:
        with self.database.reading() as connection:
            return self._owners(connection, digests)

    def labels(self, ids: Collection[int]) -> dict[int, Label]:
        """Of those that are still there."""
        with self.database.reading() as connection:
            rows = connection.execute(LABELS, {"ids": list(ids)})
            return {number: (subject, eye) for number, subject, eye in rows}

    def size(self) -> int:
        """How many templates there are. It is quick, unlike `counts`."""
        return sum(self.sizes(shards=1))

    def sizes(self, shards: int) -> list[int]:
        shard = (segments.c.number % sql.literal_column(str(int(shards)))).label("shard")
        with self.database.reading() as connection:
            held = {
                row[0]: row[1] for row in connection.execute(select(shard, func.sum(segments.c.size)).group_by(shard))
            }
        return [int(held.get(number, 0)) for number in range(shards)]

    def calibration(self, spectrum: str) -> Calibration | None:
        """For probes of this spectrum, if one was made since the last upgrade."""
        with self.database.reading() as connection:
            row = connection.execute(CALIBRATION, {"spectrum": spectrum}).first()
        return Calibration(np.frombuffer(row.rates, "<f8"), row.templates) if row else None

    def counts(self) -> tuple[int, int, int, int]:
        """Subjects, eyes, templates, and templates with no crop."""
        bare = func.count().filter(entries.c.origin == "template").label("bare")
        eyes = select(entries.c.subject, func.count().label("images"), bare).group_by(entries.c.subject, entries.c.eye)
        subject, images, without = eyes.subquery().c
        with self.database.reading() as connection:
            row = connection.execute(
                select(func.count(subject.distinct()), func.count(), func.sum(images), func.sum(without))
            )
            subjects, eye_count, total, uncropped = (int(one or 0) for one in row.one())
        return subjects, eye_count, total, uncropped

    def begin_run(self, key: str) -> int:
        """The change at which this enrolment first began."""
        with self.changing() as (connection, standing):
            if (since := connection.scalar(select(runs.c.change).where(runs.c.key == key))) is None:
                connection.execute(runs.insert().values(key=key, change=(since := standing.change)))
        return int(since)

    def end_run(self, key: str) -> None:
        with self.database.writing() as connection:
            connection.execute(runs.delete().where(runs.c.key == key))

    def mark(self, name: str, kind: str = "subject") -> str:
        """Stands for a name that must not be kept. Whoever knows the name and has the gallery can recognise it."""
        return hashlib.blake2b(name.encode(), digest_size=16, key=self._salt, person=kind.encode()).hexdigest()

    def log(self, events: Iterable[Event], connection: sql.Connection | None = None) -> None:
        """As part of a transaction, or else in one of its own."""
        if connection is None:
            with self.database.writing() as own:
                self.log(events, own)
            return
        shared = {"time": now(), "actor": self.actor}
        rows = [shared | {"action": act, "outcome": end, "mark": one and self.mark(one)} for act, end, one in events]
        if rows:
            connection.execute(audit.insert(), rows)

    def _owners(self, connection: sql.Connection, digests: list[str]) -> dict[str, Label]:
        known = select(entries.c.digest, entries.c.subject, entries.c.eye).where(entries.c.digest.in_(digests))
        return {digest: (subject, eye) for digest, subject, eye in connection.execute(known)}

    def _insert(self, connection: sql.Connection, new: list[Entry], standing: Any) -> None:
        ids = range(standing.last_id + 1, standing.last_id + 1 + len(new))
        connection.execute(state.update().values(last_id=ids[-1]))
        rows = [vars(entry) | {"id": number, "origin": entry.origin} for number, entry in zip(ids, new, strict=True)]
        for table, own in ((entries, rows), (crops, [row for row in rows if row["png"] is not None])):
            if own:
                connection.execute(table.insert(), [{name: row[name] for name in table.c.keys()} for row in own])  # noqa: SIM118
        put_templates(connection, ids, standing.generation, [entry.template for entry in new])
        renew(connection, range(ids[0] // schema.SEGMENT, ids[-1] // schema.SEGMENT + 1), cut=False)
        counts = Counter(entry.subject for entry in new).items()
        self.log((Event("enrol", f"{count} templates", subject) for subject, count in counts), connection)


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def checksums(rows: np.ndarray) -> np.ndarray:
    """Of an array of templates. A change to any one word changes the sum, and so does zeroing a template."""
    words = rows.view(np.int64).reshape(len(rows), rows.nbytes // 8 // max(len(rows), 1))
    return np.asarray(words @ (np.arange(words.shape[1]) * 2 * 0x1E3779B97F4A7C15 + 1) + 1)


def put_templates(connection: sql.Connection, ids: Sequence[int], generation: int, contents: list[bytes]) -> None:
    sums = checksums(np.frombuffer(b"".join(contents), np.uint8).reshape(len(contents), -1)).tolist()
    rows = zip(ids, contents, sums, strict=True)
    connection.execute(
        templates.insert(),
        [{"id": number, "generation": generation, "template": one, "checksum": total} for number, one, total in rows],
    )


def put_model(connection: sql.Connection, generation: int, model: Model) -> None:
    description, weights = model.to_files()
    connection.execute(models.insert().values(generation=generation, description=description, weights=weights))


def renew(connection: sql.Connection, numbers: Iterable[int], cut: bool) -> None:
    """Tell every cache that these segments have changed."""
    for number in numbers:
        token = secrets.token_hex(16)
        row = {"content": token, "size": select(func.count()).where(in_segment(number)).scalar_subquery()}
        update = segments.update().where(segments.c.number == number).values(row | ({"cut": token} if cut else {}))
        if not connection.execute(update).rowcount:
            connection.execute(segments.insert().values(number=number, cut=token, **row))


def in_segment(number: int) -> sql.ColumnElement[bool]:
    return entries.c.id.between(number * schema.SEGMENT, (number + 1) * schema.SEGMENT - 1)


def whole_entries(generation: Any, with_crops: bool = True) -> sql.Select:
    """With the id, the fields of an `Entry`, and the template's checksum."""
    own = (templates.c.id == entries.c.id) & (templates.c.generation == generation)
    rows = select(entries, templates.c.template, templates.c.checksum).outerjoin(templates, own).order_by(entries.c.id)
    return (
        rows.add_columns(crops.c.png, crops.c.outline).outerjoin(crops, crops.c.id == entries.c.id)
        if with_crops
        else rows
    )


def _begin(connection: sql.Connection, model: Model) -> None:
    connection.execute(state.insert().values(change=0, last_id=-1, generation=1, salt=secrets.token_bytes(32)))
    put_model(connection, 1, model)
