"""Look people and the audit log up, a page at a time."""

from itertools import groupby

import sqlalchemy as sql
from sqlalchemy import select

from irisray.data.records import clean_label
from irisray.errors import NotFound
from irisray.gallery.schema import audit, crops, entries
from irisray.gallery.store import Event, Store
from irisray.interface import PAGE
from irisray.results import AuditLine, EnrolledImage, Person


def people(store: Store, like: str, after: str, limit: int = PAGE) -> list[Person]:
    """Those after the subject `after` whose subject holds `like`, in either case of ASCII letters."""
    like, after = (clean_label("subject", one) or "" for one in (like, after))
    subjects = select(entries.c.subject).where(entries.c.subject > after).distinct()
    subjects = subjects.where(entries.c.subject.icontains(like, autoescape=True)) if like else subjects
    return _people(store, entries.c.subject.in_(subjects.order_by(entries.c.subject).limit(limit)))


def person(store: Store, subject: str) -> Person:
    for one in _people(store, entries.c.subject == (clean_label("subject", subject) or "")):
        return one
    raise NotFound(f"the gallery has no subject {subject!r}")


def crop(store: Store, image: int) -> sql.Row:
    """Its `png`, `outline` and `spectrum`. The audit log records that it was seen."""
    wanted = select(entries.c.subject, entries.c.spectrum, crops.c.png, crops.c.outline).join(crops)
    with store.database.reading() as connection:
        row = connection.execute(wanted.where(entries.c.id == image)).first() if 0 <= image < 2**63 else None
    if row is None:
        raise NotFound(f"the gallery has no crop of an image {image}")
    store.log([Event("view", f"image {image}", row.subject)])
    return row


def audit_lines(store: Store, subject: str | None, after: int, limit: int = PAGE) -> list[AuditLine]:
    lines = select(audit).where(audit.c.id > after).order_by(audit.c.id).limit(limit)
    if subject is not None:
        lines = lines.where(audit.c.mark == store.mark(clean_label("subject", subject) or ""))
    with store.database.reading() as connection:
        return [AuditLine(**row._asdict()) for row in connection.execute(lines)]


def _people(store: Store, wanted: sql.ColumnElement[bool]) -> list[Person]:
    with store.database.reading() as connection:
        rows = connection.execute(select(entries).where(wanted).order_by(entries.c.subject, entries.c.id)).all()
    return [
        Person(subject, tuple(EnrolledImage(row.id, row.eye, row.spectrum, row.origin) for row in own))
        for subject, own in groupby(rows, lambda row: row.subject)
    ]
