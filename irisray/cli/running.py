"""Commands that run for a while: the service, the demo and the benchmark."""

import contextlib
import signal
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from irisray.cli.options import GalleryPlace, Json
from irisray.cli.output import emit, finish, progress, say
from irisray.errors import SettingsError

MOST_DISTINCT = 2_000_000  # The peers of a larger gallery would need more than 8 GB.


def serve(
    place: GalleryPlace, port: Annotated[int, Option(min=0, max=65535, help="0 takes a free one.")] = 8000
) -> None:
    """Answer searches over HTTP, on loopback, until stopped."""
    from irisray.gallery import Gallery
    from irisray.service.access import service_token
    from irisray.service.server import serving

    with Gallery(place) as gallery:
        templates = gallery.info().templates
    token, origin = service_token(gallery.database.folder or gallery.database.cache)
    with contextlib.suppress(KeyboardInterrupt), serving(place, token, port) as address:
        say(f"Serving {templates} templates at {address}. The bearer token is in {origin}. Ctrl-C stops it.")
        while True:
            signal.pause()


def demo(out: Annotated[Path, Option(help="Where to write the page.")] = Path("irisray-demo")) -> None:
    """Enrol simulated people in NIR, and search for VIS photos of them and of strangers through the service."""
    from irisray.cli.demo import run_demo

    run_demo(out)


def bench(
    size: Annotated[int, Option(min=1000, max=20_000_000, help="Templates in the gallery.")] = 100_000,
    shortlist: Annotated[bool, Option("--shortlist", help="Time the index alone, on recombined templates.")] = False,
    training: Annotated[bool, Option("--training", help="Time the GANs' steps instead.")] = False,
    gabor: Annotated[bool, Option("--gabor", help="Time the swarm's fitness instead.")] = False,
    as_json: Json = False,
) -> None:
    """Time the search beside FAISS's exhaustive indexes."""
    from irisray.benchmark.gabor import time_gabor
    from irisray.benchmark.search import time_search, time_shortlist
    from irisray.benchmark.training import time_training

    watched = partial(progress, title="Preparing")
    others: dict[Any, bool] = {
        time_training: training,
        time_gabor: gabor,
        partial(time_shortlist, size, watched): shortlist,
    }
    if size > MOST_DISTINCT and not shortlist:
        raise SettingsError(f"beyond {MOST_DISTINCT:,} templates, only --shortlist can be timed")
    for row in chain(*([one() for one, wanted in others.items() if wanted] or [time_search(size, watched)])):
        if as_json:
            emit(row.to_dict())
        else:
            say(row.describe())


def doctor(as_json: Json = False) -> None:
    """Check the install, and each GPU path against the CPU's answers."""
    from irisray.doctor import examine

    failed = False
    for finding in examine():
        failed |= finding.status == "failed"
        if as_json:
            emit(finding.to_dict())
        else:
            say(f"{finding.status}: {finding.check}: {finding.detail}")
    finish(failed, 2)
