"""Look for damage in a gallery, and put its caches right."""

import io
from collections.abc import Iterator
from typing import Any

import numpy as np
from PIL import Image
from sqlalchemy import select

from irisray.errors import ModelError
from irisray.gallery import schema
from irisray.gallery.schema import segments, state
from irisray.gallery.session import Session
from irisray.gallery.snapshot import Snapshot
from irisray.gallery.store import checksums, whole_entries
from irisray.gallery.transfer import streamed
from irisray.matching.matchers import make_matcher
from irisray.results import Check


def check(session: Session) -> Check:
    """The database is only read."""
    database, count = session.store.database, 0
    faults = database.faults()
    with database.reading() as connection:
        now, known = connection.execute(select(state)).one(), set(connection.scalars(select(segments.c.number)))
        try:
            size = make_matcher("default", session.store.model(connection, now.generation)).layout.itemsize
        except ModelError as error:
            return Check(0, (*faults, str(error)))
        for rows in streamed(connection, whole_entries(now.generation)):
            count += len(rows)
            for row in rows:
                faults += (f"{row.subject!r} ({row.eye} eye): {fault}" for fault in _faults(row, size, known))
    if not faults:
        session.snapshots.forget()
        session.snapshots.run(_read_all)
        if not database.scrub():
            faults.append("a long read keeps deleted rows in the journal: check again when it has ended")
    return Check(count, tuple(faults))


def _faults(row: Any, size: int, known: set[int]) -> Iterator[str]:
    if len(row.template or b"") != size or checksums(np.frombuffer(row.template, np.uint8)[None]) != row.checksum:
        yield "its template is missing or damaged"
    if row.id // schema.SEGMENT not in known:
        yield "it is in no segment"
    if row.origin != "template":
        try:
            Image.open(io.BytesIO(row.png or b""), formats=["PNG"]).verify()
        except (OSError, SyntaxError, ValueError):
            yield "its crop is missing or damaged"


def _read_all(snapshot: Snapshot) -> None:
    for segment in snapshot.segments:
        segment.take(np.arange(len(segment)))
