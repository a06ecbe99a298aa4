"""Time searches through the service, beside the same searches in this process."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from secrets import token_hex

import numpy as np

from irisray.benchmark.population import GALLERY, SEED, Population
from irisray.benchmark.timing import Timing, timed_ms
from irisray.client import Client
from irisray.data.simulator import make_eye, take_photo
from irisray.defaults import RIGHTS
from irisray.errors import ServiceError
from irisray.eye.pictures import encode
from irisray.gallery import Gallery
from irisray.gallery.tokens import MOST_PER_MINUTE
from irisray.matching.matchers import make_matcher
from irisray.matching.model import load_model
from irisray.parallel import cores
from irisray.results import Progress, unwatched
from irisray.service.server import USUAL, serving
from irisray.service.settings import ServiceSettings

CLIENTS = (8, 64)
PHOTOS, ROUNDS = 32, 6
ALLOWED_MS = 20  # That serving may add.


@dataclass(frozen=True, kw_only=True)
class Latency(Timing):
    """`ms` is the median, as the caller sees it."""

    clients: int
    p99_ms: float
    per_second: float

    def describe(self) -> str:
        return f"{super().describe()} The 99th percentile is {self.p99_ms:.0f} ms, at {self.per_second:.1f} a second."


@contextmanager
def client_of(folder: Path, settings: ServiceSettings = USUAL) -> Iterator[Client]:
    with Gallery(folder) as gallery, serving(folder, settings) as address:
        token = gallery.create_token(f"bench-{token_hex(8)}", RIGHTS, MOST_PER_MINUTE)
        with Client(address, token.secret, patience=0) as client:
            yield client


def time_service(size: int, shards: int, progress: Progress = unwatched) -> Iterator[Timing]:
    """From a 640x480 JPEG's bytes to the answer, with the audit log's write. The callers share this machine's cores."""
    folder = Population(make_matcher("default", load_model()), progress).gallery(size)
    photos = [encode(take_photo(make_eye(SEED, person, 0), "vis", 0).pixels, "JPEG") for person in range(PHOTOS)]
    requests = photos * ROUNDS

    def row(clients: int, times: np.ndarray, per_second: float, peer_ms: float, ratio: float, target: float) -> Timing:
        case, peer = f"HTTP search by {clients} at once", "each search in one process"
        note = f"{len(times)} requests to {shards} shards" + (", and the ratio is of throughput" if clients > 1 else "")
        (middle, high), sizes = np.percentile(times, (50, 99)), (cores(), size, GALLERY, note)
        return Latency(
            case, middle, peer, peer_ms, ratio, target, *sizes, clients=clients, p99_ms=high, per_second=per_second
        )

    with Gallery(folder) as gallery, client_of(folder, ServiceSettings(shards=shards)) as client:
        if client.identify(photos) != gallery.identify(photos):
            raise ServiceError("the service's answers differ from this process's")
        served, own = np.array([[timed_ms(one.identify, photo) for one in (client, gallery)] for photo in requests]).T
        alone = float(np.median(own))
        rows = [row(1, served, 1000 / served.mean(), alone, alone / np.median(served), alone / (alone + ALLOWED_MS))]
        each = timed_ms(gallery.identify, photos * 2) / (2 * len(photos))
        for clients in CLIENTS:
            with ThreadPoolExecutor(clients) as pool:
                began, times = (
                    time.perf_counter(),
                    np.array(list(pool.map(partial(timed_ms, client.identify), requests))),
                )
            per_second = len(requests) / (time.perf_counter() - began)
            rows.append(row(clients, times, per_second, each, per_second * each / 1000, each / (each + ALLOWED_MS)))
    yield from rows
