"""What runs in an encoder and in a shard's replica. Each call names the model that it expects, by its checksum."""

import asyncio
import hashlib
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

from ray import serve

from irisray.data.records import Record
from irisray.data.simulator import make_eye, take_photo, take_strip
from irisray.errors import GalleryError, IrisrayError, ShardUnavailable
from irisray.gallery import Gallery
from irisray.gallery.cache import Snapshots
from irisray.gallery.reading import Reading, Seen, finished, look
from irisray.gallery.search import Step, search
from irisray.gallery.snapshot import Snapshot
from irisray.gallery.store import Superseded
from irisray.gallery.workers import Workers, take_step
from irisray.interface import SearchSettings
from irisray.matching.freedom import Freedom
from irisray.matching.matchers import Encoded, make_matcher
from irisray.matching.model import Model
from irisray.parallel import cores

BATCH = 16
FOLLOW_SECONDS = 2


def division_of(gallery: str, shards: int) -> str:
    return hashlib.sha256(ascii((gallery, shards)).encode()).hexdigest()


class Replica:
    def __init__(self, gallery: str) -> None:
        self.session, self._threads = Gallery(gallery).session(), ThreadPoolExecutor(cores())

    async def _on_thread(self, work: Callable[[], Any]) -> Any:
        """Work that hasn't begun is dropped if its caller gives up."""
        try:
            return await asyncio.wrap_future(self._threads.submit(work))
        except (IrisrayError, Superseded) as refusal:
            return refusal


class Encoder(Replica):
    """Each image is decoded and segmented on its own, so a bad one never enters a batch."""

    def __init__(self, gallery: str) -> None:
        super().__init__(gallery)
        self._model, self._network = self.session.model()[1], ThreadPoolExecutor(1)
        example = Record("example", take_photo(make_eye(0, 0, 0), "vis", 0).pixels)
        list(Workers().read(self._model, [example], Freedom(), keep=True))

    async def read(self, checksum: str, record: Record, freedom: Freedom, keep: bool) -> Reading | Exception:
        answer = await self.run(checksum, lambda model: (model, look(model, record, freedom, keep)))
        if isinstance(answer, Exception):
            return answer
        return await self._encode(answer) if isinstance(answer[1], Seen) else answer[1]

    async def run(self, checksum: str, work: Callable[[Model], Any]) -> Any:
        return await self._on_thread(lambda: work(self._model_with(checksum)))

    @serve.batch(max_batch_size=BATCH, batch_wait_timeout_s=0)
    async def _encode(self, batch: list[tuple[Model, Seen]]) -> list[Reading | Exception]:
        """It takes whatever arrived while the last batch ran, so a lone image never waits."""
        model = batch[-1][0]
        made = self._network.submit(finished, model, [seen for own, seen in batch if own is model])
        readings = iter(await asyncio.wrap_future(made))
        return [next(readings) if own is model else Superseded() for own, _ in batch]

    def _model_with(self, checksum: str) -> Model:
        if (model := self._model).checksum != checksum:
            self._model = model = self.session.model()[1]
        if model.checksum != checksum:
            raise Superseded
        return model


class Shard(Replica):
    """It holds every `shards`-th segment, and catches up with the database before each step.

    While the service is deployed anew, an ingress can reach replicas of another `division` of the gallery. Their
    answers would leave part of it out, so they refuse.
    """

    def __init__(self, gallery: str, number: int, shards: int) -> None:
        super().__init__(gallery)
        self._division = division_of(gallery, shards)
        self._snapshots = Snapshots(self.session.store, number, shards)
        probe = make_matcher("default", self._indexed().model).probe(take_strip(make_eye(0, 0, 0), "vis", 0))
        self._snapshots.run(partial(search, images=[probe], settings=SearchSettings()))
        threading.Thread(target=self._follow, daemon=True).start()

    async def step(self, division: str, checksum: str, step: Step, images: Sequence[Encoded], freedom: Freedom) -> Any:
        if division != self._division:
            return ShardUnavailable("the service is changing its shards")

        def taken(snapshot: Snapshot) -> object:
            if snapshot.model.checksum != checksum:
                raise Superseded
            return take_step(step, snapshot.model, images, freedom, snapshot)

        return await self._on_thread(partial(self._snapshots.run, taken))

    def _indexed(self) -> Snapshot:
        snapshot = self._snapshots.latest()
        for segment in snapshot.segments:
            segment.index  # noqa: B018 - It is built on first use.
        return snapshot

    def _follow(self) -> None:
        """So that someone who is deleted leaves its memory and its cache even if nobody searches."""
        while True:
            time.sleep(FOLLOW_SECONDS)
            with suppress(GalleryError):
                self._indexed()
