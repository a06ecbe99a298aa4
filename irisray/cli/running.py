"""Commands that run for a while: the service, the demo and the benchmark."""

import contextlib
import signal
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from irisray.cli.options import GalleryFolder, Json
from irisray.cli.output import emit, progress, say


def serve(
    folder: GalleryFolder, port: Annotated[int, Option(min=0, max=65535, help="0 takes a free one.")] = 8000
) -> None:
    """Answer searches over HTTP, on loopback, until stopped."""
    from irisray.gallery import Gallery
    from irisray.service.access import service_token
    from irisray.service.server import serving

    with Gallery(folder) as gallery:
        templates = gallery.info().templates
    token, origin = service_token(folder)
    with contextlib.suppress(KeyboardInterrupt), serving(folder, token, port) as address:
        say(f"Serving {templates} templates at {address}. The bearer token is in {origin}. Ctrl-C stops it.")
        while True:
            signal.pause()


def demo(out: Annotated[Path, Option(help="Where to write the page.")] = Path("irisray-demo")) -> None:
    """Enrol simulated people in NIR, and search for VIS photos of them and of strangers through the service."""
    from irisray.cli.demo import run_demo

    run_demo(out)


def bench(
    size: Annotated[int, Option(min=1000, max=2_000_000, help="Templates in the gallery.")] = 100_000,
    training: Annotated[bool, Option("--training", help="Time the GANs' steps instead.")] = False,
    as_json: Json = False,
) -> None:
    """Time the search beside FAISS's exhaustive indexes."""
    from irisray.benchmark.search import time_search
    from irisray.benchmark.training import time_training

    for row in time_training() if training else time_search(size, partial(progress, title="Preparing")):
        if as_json:
            emit(row.to_dict())
        else:
            say(row.describe())
