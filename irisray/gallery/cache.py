"""Snapshots that follow the database, and the files from which they are quickly made."""

import fcntl
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import sqlalchemy as sql
from sqlalchemy import select

from irisray.errors import GalleryError
from irisray.gallery import schema
from irisray.gallery.schema import entries, segments
from irisray.gallery.segments import Damaged, Segment, eye_key, file_names
from irisray.gallery.snapshot import Snapshot
from irisray.gallery.store import STATE, Store, in_segment, whole_entries
from irisray.matching.matchers import make_matcher
from irisray.matching.model import Model

Answer = TypeVar("Answer")


class Snapshots:
    """Whoever writes or sweeps the cache holds its lock, so nothing that was deleted can be written back."""

    def __init__(self, store: Store, shard: int = 0, shards: int = 1) -> None:
        """Segments are dealt round the shards by their numbers."""
        self._share = shard, shards
        self._store, self._folder, self._lock = store, store.database.cache, threading.Lock()
        self._latest: Snapshot | None = None
        self._model: tuple[int, Model] | None = None

    def latest(self) -> Snapshot:
        """With every change that was finished before this call."""
        change, known = self._store.standing().change, self._latest
        if known is not None and known.change == change:
            return known
        with self._alone(), self._store.database.reading() as connection:
            self._latest = self._caught_up(connection)
            self._sweep(connection)
            return self._latest

    def run(self, work: Callable[[Snapshot], Answer]) -> Answer:
        """On the latest. If that meets a damaged cache, it is rebuilt, and the work is done again."""
        damaged: set[str] = set()
        while True:
            try:
                return work(self.latest())
            except Damaged as files:
                if damaged.intersection(files.args):
                    raise GalleryError(f"{self._folder} doesn't keep what is written to it: check its disk") from None
                damaged.update(files.args)
                self.forget(*files.args)

    def forget(self, *files: str) -> None:
        """Drop what is in memory, and these files of the cache."""
        with self._alone():
            self._latest = None
            for name in files:
                (self._folder / name).unlink(missing_ok=True)

    def model(self) -> tuple[int, Model]:
        """The generation and the model that answer now. No template is loaded."""
        with self._store.database.reading() as connection:
            return self._model_in(connection)

    def sweep(self) -> None:
        """Drop what is out of date from memory and from the cache."""
        with self._alone(), self._store.database.reading() as connection:
            tokens, known = set(connection.scalars(select(segments.c.content))), self._latest
            self._latest = (
                None
                if known is None
                else replace(known, change=-1, segments=[one for one in known.segments if one.content in tokens])
            )
            self._sweep(connection)

    @contextmanager
    def _alone(self) -> Iterator[None]:
        with self._lock:
            try:
                self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                handle = os.open(self._folder, os.O_RDONLY)
                try:
                    fcntl.flock(handle, fcntl.LOCK_EX)
                    yield
                finally:
                    os.close(handle)
            except OSError as error:
                raise GalleryError(f"the index in {self._folder} can't be kept: {error.strerror}") from None

    def _sweep(self, connection: sql.Connection) -> None:
        wanted = {name for row in connection.execute(select(segments)) for name in file_names(row.number, row.content)}
        for file in self._folder.iterdir():
            if file.suffix in (".index", ".templates", ".partial") and file.name not in wanted:
                file.unlink()

    def _model_in(self, connection: sql.Connection) -> tuple[int, Model]:
        generation, known = connection.execute(STATE).one().generation, self._model
        if not known or known[0] != generation:
            self._model = known = generation, self._store.model(connection, generation)
        return known

    def _caught_up(self, connection: sql.Connection) -> Snapshot:
        now, before = connection.execute(STATE).one(), self._latest
        if before is not None and before.change == now.change:
            return before
        generation, model = self._model_in(connection)
        same = before is not None and before.model is model
        layout = before.layout if before is not None and same else make_matcher("default", model).layout
        known = {} if before is None else {one.number: one for one in before.segments}
        shard, shards = self._share
        own = select(segments).where(segments.c.number % shards == shard)
        made = [
            self._segment(connection, row, known.get(row.number), now, layout)
            for row in connection.execute(own.order_by(segments.c.number)).all()
        ]
        return Snapshot(now.change, generation, model, layout, [one for one in made if one], first=shard == 0)

    def _segment(
        self, connection: sql.Connection, row: Any, earlier: Segment | None, now: Any, layout: np.dtype
    ) -> Segment:
        """From memory, or else from the cache, or else from the database."""
        if earlier and earlier.content == row.content:
            return earlier
        tokens, full = (row.number, row.content, row.cut), now.last_id + 1 >= (row.number + 1) * schema.SEGMENT
        if full and (cached := Segment.load(self._folder, tokens, layout)):
            return cached
        segment = self._read(connection, tokens, earlier, now.generation, layout)
        if not full or not segment:
            return segment
        segment.save(self._folder)
        return Segment.load(self._folder, tokens, layout) or segment

    def _read(
        self,
        connection: sql.Connection,
        tokens: tuple[int, str, str],
        earlier: Segment | None,
        generation: int,
        layout: np.dtype,
    ) -> Segment:
        """From the database. If entries were only added since `earlier`, just those are read."""
        earlier = earlier if earlier and earlier.cut == tokens[2] else None
        wanted = whole_entries(generation, with_crops=False).where(in_segment(tokens[0]))
        rows = connection.execute(wanted.where(entries.c.id > int(earlier.ids[-1])) if earlier else wanted).all()
        blank = bytes(layout.itemsize)
        contents = b"".join(row.template if len(row.template or b"") == len(blank) else blank for row in rows)
        ids, keys = (
            np.array(one, np.int64) for one in ([row.id for row in rows], [eye_key(*row[1:3]) for row in rows])
        )
        segment = Segment.of(tokens, ids, keys, np.frombuffer(contents, layout))
        if damaged := [
            row.subject for row, total in zip(rows, segment.sums.tolist(), strict=True) if row.checksum != total
        ]:
            raise GalleryError(
                f"a template of {damaged[0]!r} in {self._store.database.name} is damaged: "
                "delete them and enrol them again, or restore a backup"
            )
        return segment.after(earlier) if earlier else segment
