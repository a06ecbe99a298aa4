"""Commands that run for a while: the service, the demo and the benchmark."""

import contextlib
import signal
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from irisray import defaults
from irisray.cli.options import GalleryPlace, Json
from irisray.cli.output import complain, emit, finish, progress, say
from irisray.errors import SettingsError

MOST_DISTINCT = 2_000_000  # The peers of a larger gallery would need more than 8 GB.


def serve(
    place: GalleryPlace,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    host: Annotated[str, Option(help="An IP address. Beyond loopback, TLS is needed.")] = "127.0.0.1",
    certificate: Annotated[Path | None, Option(help="A PEM certificate chain, for HTTPS.")] = None,
    key: Annotated[Path | None, Option(help="Its private key.")] = None,
    behind_tls_proxy: Annotated[bool, Option("--behind-tls-proxy", help="Only a proxy with TLS can reach it.")] = False,
    shards: Annotated[int, Option(help="How many parts the index is cut into.")] = 1,
    replicas: Annotated[int, Option(help="Of each shard.")] = 1,
    encoders: Annotated[int | None, Option(help="The most that may run. Default: half the cores.")] = None,
    queue: Annotated[int, Option(help="Requests that may be worked on or wait.")] = defaults.QUEUE,
    timeout: Annotated[float, Option(help="Seconds that a shard or an encoder has to answer.")] = defaults.TIMEOUT,
) -> None:
    """Run the HTTP API and the console on this machine, until stopped."""
    from irisray.gallery import Gallery
    from irisray.service.server import Listener, log_folder, serving
    from irisray.service.settings import ServiceSettings

    most = ServiceSettings.encoders if encoders is None else encoders
    settings = ServiceSettings(shards, replicas, most, queue, timeout, behind_tls_proxy)
    with Gallery(place) as gallery, contextlib.suppress(KeyboardInterrupt):
        templates = gallery.session().store.size()
        with serving(place, settings, Listener(host, port, certificate, key)) as address:
            say(f"Serving {templates} templates, and the console, at {address}. Ctrl-C stops it.")
            complain(f"Until then, its logs are in {log_folder()}.")
            if not gallery.tokens():
                secret = gallery.create_token("owner", defaults.RIGHTS).secret
                say(f"It had no token. This one has every right, and won't be shown again: {secret}")
            while True:
                signal.pause()


def demo(out: Annotated[Path, Option(help="Where to write the page.")] = Path("irisray-demo")) -> None:
    """Enrol simulated people in NIR, and search for VIS photos of them and of strangers through the service."""
    from irisray.cli.demo import run_demo

    run_demo(out)


def bench(
    size: Annotated[int, Option(min=1000, max=20_000_000, help="Templates in the gallery.")] = 100_000,
    search: Annotated[bool, Option("--search", help="The search, beside FAISS's exhaustive indexes.")] = False,
    http: Annotated[bool, Option("--http", help="The service, with 1, 8 and 64 callers.")] = False,
    shards: Annotated[int, Option(help="The service's.")] = 1,
    tasks: Annotated[bool, Option("--tasks", help="Each feature through each interface.")] = False,
    shortlist: Annotated[bool, Option("--shortlist", help="The index alone, on recombined templates.")] = False,
    training: Annotated[bool, Option("--training", help="The GANs' steps.")] = False,
    gabor: Annotated[bool, Option("--gabor", help="The swarm's fitness.")] = False,
    as_json: Json = False,
) -> None:
    """Time what the options name: by default, the search and the service."""
    from irisray.benchmark.gabor import time_gabor
    from irisray.benchmark.search import time_search, time_shortlist
    from irisray.benchmark.service import time_service
    from irisray.benchmark.tasks import time_tasks
    from irisray.benchmark.training import time_training

    if not any((search, http, tasks, shortlist, training, gabor)):
        search = http = True
    if size > MOST_DISTINCT and (search or http):
        raise SettingsError(f"beyond {MOST_DISTINCT:,} templates, only --shortlist can be timed")
    if http and tasks:
        raise SettingsError("--http and --tasks each start a Ray, so run them one at a time")
    watched = partial(progress, title="Preparing")
    for wanted, rows in [
        (search, time_search(size, watched)),
        (http, time_service(size, shards, watched)),
        (tasks, time_tasks(watched)),
        (shortlist, time_shortlist(size, watched)),
        (training, time_training()),
        (gabor, time_gabor()),
    ]:
        for row in rows if wanted else ():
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
