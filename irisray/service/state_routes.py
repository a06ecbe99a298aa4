"""The routes that say how the service is doing."""

from dataclasses import dataclass
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from irisray.errors import ShardUnavailable
from irisray.results import Result
from irisray.service.office import ENCODERS, Anyone, Office, shard_name
from irisray.service.problems import reply_to

router = APIRouter(tags=["state"])


@dataclass(frozen=True)
class ShardState:
    name: str
    templates: int
    replicas: int  # That are running.
    wanted: int


@dataclass(frozen=True)
class State(Result):
    encoders: int
    shards: list[ShardState]
    working: int  # Requests.


@router.get("/health")
async def health() -> dict[str, str]:
    """The ingress is alive. This needs no token."""
    return {"status": "ok"}


@router.get("/ready", response_model=State)
def ready(caller: Anyone) -> JSONResponse:
    """The database answers, and an encoder and a replica of every shard are running."""
    state = _state(caller.office)
    counts = {ENCODERS: state.encoders} | {one.name: one.replicas for one in state.shards}
    if absent := ", ".join(name for name, count in counts.items() if not count):
        return reply_to(ShardUnavailable(f"no replica is running for {absent}"), state.to_dict())
    return JSONResponse(state.to_dict())


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def metrics(caller: Anyone) -> Response:
    """For Prometheus."""
    state, own = _state(caller.office), caller.office.metrics
    own.replicas.labels(ENCODERS).set(state.encoders)
    for shard in state.shards:
        own.replicas.labels(shard.name).set(shard.replicas)
        own.templates.labels(shard.name).set(shard.templates)
    return Response(generate_latest(own.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)


@router.get("/openapi.json")
def openapi(_: Anyone, request: Request) -> dict[str, Any]:
    """This description."""
    return dict(request.app.openapi())


def _state(office: Office) -> State:
    running, sizes = office.replicas(), office.gallery.session().store.sizes(office.settings.shards)
    named = {shard_name(number): size for number, size in enumerate(sizes)}
    shards = [ShardState(name, size, running.get(name, 0), office.settings.replicas) for name, size in named.items()]
    return State(running.get(ENCODERS, 0), shards, office.working)
