"""One request's calls to the encoders and the shards. The gallery's code makes them from a thread."""

import asyncio
import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future
from functools import partial
from typing import Any, NamedTuple, Self

from ray.exceptions import RayTaskError
from ray.serve.handle import DeploymentHandle, DeploymentResponse
from tenacity import AsyncRetrying, retry_if_exception, stop_after_attempt

from irisray.data.records import Record
from irisray.errors import ShardUnavailable, UnusableImage
from irisray.gallery.reading import Reading
from irisray.gallery.search import Found, Step, search, search_shards
from irisray.gallery.session import Session
from irisray.gallery.store import Superseded
from irisray.gallery.workers import Answer, Workers
from irisray.interface import SearchSettings
from irisray.matching.freedom import Freedom
from irisray.matching.matchers import Encoded
from irisray.matching.model import Model

Call = tuple[DeploymentHandle, tuple[Any, ...]]
LOST = retry_if_exception(lambda error: isinstance(error, Exception) and not isinstance(error, RayTaskError))
MOST_UPGRADES = 64  # Calls that may meet another model. More means that the parts don't share a gallery.


class Parts(NamedTuple):
    """Handles of the replicas' methods."""

    reader: DeploymentHandle
    runner: DeploymentHandle
    shards: Sequence[DeploymentHandle]
    division: str


class RemoteWorkers(Workers):
    """Replicas return their refusals and don't raise them, since Ray would wrap them and log a traceback."""

    def __init__(self, parts: Parts, timeout: float) -> None:
        self._parts, self._timeout = parts, timeout
        self._loop, self._left, self._upgrades = asyncio.get_running_loop(), False, 0
        self._pending: set[Future] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._left = True
        for future in list(self._pending):
            future.cancel()

    def read(
        self, model: Model, records: list[Record], freedom: Freedom, keep: bool
    ) -> Iterator[Reading | UnusableImage]:
        calls = [(self._parts.reader, (model.checksum, record, freedom, keep)) for record in records]
        return iter(self._answers(calls, UnusableImage))

    def find(
        self, session: Session, model: Model, images: Sequence[Encoded], settings: SearchSettings, without: str | None
    ) -> Found:
        def shards(step: Step) -> list[Any]:
            arguments = (self._parts.division, model.checksum, step, images, settings.freedom)
            return self._answers([(one, arguments) for one in self._parts.shards])

        if len(self._parts.shards) == 1:  # It can take every step in one call.
            found: Found = shards(partial(search, settings=settings, without=without))[0]
            return found
        return search_shards(shards, session.store.size(), len(images), model.fusions["default"], settings, without)

    def run(self, model: Model, work: Callable[[Model], Answer]) -> Answer:
        answer: Answer = self._answers([(self._parts.runner, (model.checksum, work))])[0]
        return answer

    def _answers(self, calls: list[Call], *allowed: type[Exception]) -> list[Any]:
        futures = [asyncio.run_coroutine_threadsafe(self._call(*one), self._loop) for one in calls]
        self._pending.update(futures)
        try:
            if self._left:
                raise CancelledError
            answers = [future.result() for future in futures]
        finally:
            self._pending.difference_update(futures)
            for future in futures:
                future.cancel()
        for answer in answers:
            self._upgrades += isinstance(answer, Superseded)
            if self._upgrades > MOST_UPGRADES:
                raise ShardUnavailable("the service's parts have different models: do all nodes reach one database?")
            if isinstance(answer, Exception) and not isinstance(answer, allowed):
                raise answer
        return answers

    async def _call(self, handle: DeploymentHandle, arguments: tuple[Any, ...]) -> Any:
        """No call changes anything, so one that is lost on the way is made again.

        Serve reports that with its own errors, with gRPC's, and with plain ones. Only `RayTaskError` is a replica's.
        """
        name = handle.deployment_name
        try:
            async with asyncio.timeout(self._timeout):
                async for attempt in AsyncRetrying(retry=LOST, stop=stop_after_attempt(3), reraise=True):
                    with attempt:
                        return await _awaited(handle.remote(*arguments))
        except RayTaskError:
            raise
        except TimeoutError:
            raise ShardUnavailable(f"{name} didn't answer within {self._timeout:g} seconds") from None
        except Exception as error:
            logging.getLogger("ray.serve").warning("%s can't answer", name, exc_info=True)
            raise ShardUnavailable(f"{name} can't answer ({type(error).__name__})") from None


async def _awaited(response: DeploymentResponse) -> Any:
    try:
        return await response
    except asyncio.CancelledError:
        response.cancel()
        raise
