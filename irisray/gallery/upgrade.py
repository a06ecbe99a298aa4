"""Move a gallery to another model. The old one answers until every entry has its new template."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import sqlalchemy as sql
from sqlalchemy import func, select

from irisray.errors import GalleryError, UnusableImage
from irisray.eye.strip import Strip
from irisray.gallery.crops import strip_again
from irisray.gallery.schema import entries, models, segments, state, templates
from irisray.gallery.session import Session
from irisray.gallery.store import Event, Store, put_model, put_templates, renew, whole_entries
from irisray.matching.matchers import bytes_of, make_matcher
from irisray.matching.model import Model
from irisray.parallel import in_order

ENTRIES_PER_COMMIT = 128
DROPS_PER_COMMIT = 8192


def upgrade_each(session: Session, model: Model) -> Iterator[int]:
    """Yields how many entries each commit made ready. Begun again with the same model, it goes on where it was."""
    store, (current, old) = session.store, session.snapshots.model()
    model = replace(model, gates=model.gates or old.gates)
    if model.checksum != old.checksum:
        alike, matcher = model.fingerprint == old.fingerprint, make_matcher("default", model)
        if not alike and (bare := store.counts()[3]):
            raise GalleryError(f"{bare} entries have no crop to make a new template from: delete their people first")
        generation, last = _pending(store, current, model)
        while not _switched(store, generation, last, model):
            with store.database.reading() as connection:
                rows = connection.execute(
                    whole_entries(current, with_crops=not alike).where(entries.c.id > last).limit(ENTRIES_PER_COMMIT)
                ).all()
            if not rows:
                continue
            if alike:
                made = [row.template for row in rows]
            else:
                made = bytes_of(matcher.templates_of(in_order(lambda row: _strip_of(row, model), rows)))
            _keep(store, generation, dict(zip((row.id for row in rows), made, strict=True)))
            last = rows[-1].id
            yield len(rows)
    _drop_others(store)
    session.snapshots.sweep()


def _strip_of(row: Any, model: Model) -> Strip:
    try:
        return strip_again(row.png or b"", row.outline or "", row.spectrum, model)
    except UnusableImage as refusal:
        raise GalleryError(f"a crop of {row.subject!r} can't be used ({refusal}): delete them, and go on") from None


def _pending(store: Store, current: int, model: Model) -> tuple[int, int]:
    """The model's generation, and the last id that it has a template for. An upgrade to any other is given up."""
    with store.changing() as (connection, _):
        newest = connection.scalar(select(func.max(models.c.generation)))
        if newest == current or store.model(connection, newest).checksum != model.checksum:
            put_model(connection, newest + 1, model)
            store.log([Event("upgrade", f"begun, to model {model.fingerprint}")], connection)
            return newest + 1, -1
    with store.database.reading() as connection:
        last = connection.scalar(select(func.max(templates.c.id)).where(templates.c.generation == newest))
    return newest, -1 if last is None else last


def _check_newest(connection: sql.Connection, generation: int) -> None:
    if connection.scalar(select(func.max(models.c.generation))) != generation:
        raise GalleryError("an upgrade to another model has begun, so this one stops")


def _keep(store: Store, generation: int, made: dict[int, bytes]) -> None:
    """For the entries that weren't deleted meanwhile."""
    with store.changing() as (connection, _):
        _check_newest(connection, generation)
        connection.execute(templates.delete().where(templates.c.id.in_(made), templates.c.generation == generation))
        if ids := connection.scalars(select(entries.c.id).where(entries.c.id.in_(made))).all():
            put_templates(connection, ids, generation, [made[one] for one in ids])


def _switched(store: Store, generation: int, last: int, model: Model) -> bool:
    with store.changing() as (connection, _):
        _check_newest(connection, generation)
        if connection.scalar(select(entries.c.id).where(entries.c.id > last).limit(1)) is not None:
            return False
        connection.execute(state.update().values(generation=generation))
        renew(connection, connection.scalars(select(segments.c.number)).all(), cut=True)
        store.log([Event("upgrade", f"done, to model {model.fingerprint}")], connection)
    return True


def _drop_others(store: Store) -> None:
    """The earlier models and their templates, a few at a time so that nobody waits long."""
    now = store.standing()
    with store.database.reading() as connection:
        if connection.scalar(select(func.min(models.c.generation))) == now.generation:
            return
    for first in range(0, now.last_id + 1, DROPS_PER_COMMIT):
        with store.database.writing() as connection:
            some = templates.c.id.between(first, first + DROPS_PER_COMMIT - 1)
            connection.execute(templates.delete().where(some, templates.c.generation < now.generation))
    with store.database.writing() as connection:
        connection.execute(models.delete().where(models.c.generation < now.generation))
