"""Commands that run for a while: training, the service, the demo and the benchmark."""

import contextlib
import signal
import tomllib
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from irisray.cli.options import Eyes, GalleryFolder, Json, Protocol
from irisray.cli.output import bar, complain, emit, finish, progress, say
from irisray.errors import SettingsError

train = Typer(help="Train a model.", no_args_is_help=True)


@train.command()
def cpgan(
    out: Annotated[Path, Option(help="The new model's folder. Repeating the command resumes it.")],
    sources: Annotated[
        list[str] | None, Argument(metavar="[SOURCE]...", help="Eyes in both spectra. Default: the simulator.")
    ] = None,
    config: Annotated[Path | None, Option(help="A TOML file of settings.")] = None,
    steps: Annotated[int | None, Option(help="In place of the settings' own.")] = None,
    workers: Annotated[int, Option(min=1, max=64, help="Ray Train workers, on this machine.")] = 2,
    start: Annotated[Path | None, Option("--from", help="A model to begin from.")] = None,
    protocol: Protocol = "default",
    eyes: Eyes = None,
    without_fold: Annotated[str | None, Option(help="Leave out the people of this fold.")] = None,
    local: Annotated[bool, Option("--local", help="Run the same loop in this process, without Ray.")] = False,
) -> None:
    """Train the coupled GAN whose embeddings make the shortlist."""
    from irisray.cluster.launch import launch_on_ray
    from irisray.training.plan import plan_run
    from irisray.training.runs import launch_here, train_into

    changes = _read_config(config) | ({} if steps is None else {"steps": steps})
    run = plan_run(
        sources,
        changes,
        start,
        1 if local else workers,
        protocol,
        without_fold,
        eyes,
        partial(progress, title="Reading"),
    )
    for name, reason in run.refusals.items():
        complain(f"{name}: unusable: {reason}")
    with bar(run.settings.steps, "Training") as reach:

        def watch(metrics: dict[str, float]) -> None:
            reach(metrics["step"])
            complain(", ".join(f"{name} {value:.5g}" for name, value in metrics.items()))

        model = train_into(out, run, launch_here if local else launch_on_ray, watch)
    say(f"Wrote model {model.fingerprint} to {out}.")
    finish(len(run.refusals), len(run.refusals) + 1)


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
    as_json: Json = False,
) -> None:
    """Time the search beside FAISS's exhaustive indexes."""
    from irisray.benchmark import run_benchmark

    for row in run_benchmark(size, partial(progress, title="Preparing")):
        if as_json:
            emit(row.to_dict())
        else:
            say(row.describe())


def _read_config(config: Path | None) -> dict[str, Any]:
    try:
        return tomllib.loads(config.read_text("utf-8-sig")) if config else {}
    except ValueError as error:
        raise SettingsError(f"{config} is not UTF-8 TOML: {error}") from None
