"""What all requests share, and how one gets its work done."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPBearer

from irisray.gallery import Gallery
from irisray.gallery.store import Event
from irisray.gallery.workers import Answer, Workers
from irisray.results import Token
from irisray.service.allowances import Allowances
from irisray.service.metrics import Metrics
from irisray.service.problems import SOON, Refusal
from irisray.service.settings import ServiceSettings

ENCODERS = "encoders"
BEARER = HTTPBearer(auto_error=False)  # Only for OpenAPI's sake: the guard has checked it.


def shard_name(number: int) -> str:
    return f"shard-{number}"


class Office:
    """`workers` serves one request, and drops its unfinished calls on leaving. `replicas` counts those that run."""

    def __init__(
        self,
        gallery: Gallery,
        settings: ServiceSettings,
        workers: Callable[[], AbstractContextManager[Workers]],
        replicas: Callable[[], dict[str, int]],
    ) -> None:
        self.gallery, self.settings, self.workers, self.replicas = gallery, settings, workers, replicas
        self.metrics, self.allowances, self.working, self._closed = Metrics(), Allowances(), 0, False
        self.metrics.working.set_function(lambda: self.working)
        self.threads = ThreadPoolExecutor(settings.queue)  # Apart from those that check tokens, which must never wait.

    async def close(self) -> None:
        """Take no more work, and wait for what is in hand."""
        self._closed = True
        while self.working:
            await asyncio.sleep(0.05)

    def check_room(self) -> None:
        if self._closed:
            raise Refusal(503, "stopping", "the service is stopping", SOON)
        if self.working >= self.settings.queue:
            raise Refusal(503, "overloaded", f"{self.working} requests are already being worked on", SOON)


@dataclass(frozen=True)
class Caller:
    office: Office
    token: Token

    @property
    def gallery(self) -> Gallery:
        """For what needs only the database."""
        return self._through(Workers())

    async def work(self, images: int, task: Callable[[Gallery], Answer]) -> Answer:
        """For what needs the encoders or the shards."""
        self.office.check_room()
        self.office.allowances.charge(self.token, images - 1)
        self.office.working += 1
        try:
            with self.office.workers() as workers:
                return await asyncio.wrap_future(self.office.threads.submit(task, self._through(workers)))
        finally:
            self.office.working -= 1

    def _through(self, workers: Workers) -> Gallery:
        return self.office.gallery.acting(f"token {self.token.name}", workers)


def _needing(*rights: str) -> Callable[..., Awaitable[Caller]]:
    async def caller(request: Request, _: Annotated[Any, Depends(BEARER)]) -> Caller:
        known = Caller(request.app.state.office, request.state.token)
        for right in sorted(set(rights) - set(known.token.rights)):
            await run_in_threadpool(
                known.gallery.session().store.log, [Event("refused", f"it needs the right {right}")]
            )
            raise Refusal(403, "forbidden", f"the token {known.token.name!r} lacks the right {right!r}")
        return known

    return caller


Anyone = Annotated[Caller, Depends(_needing())]
Searcher = Annotated[Caller, Depends(_needing("search"))]
Viewer = Annotated[Caller, Depends(_needing("view"))]
Examiner = Annotated[Caller, Depends(_needing("search", "view"))]
Enroller = Annotated[Caller, Depends(_needing("enroll"))]
Administrator = Annotated[Caller, Depends(_needing("admin"))]
