"""The `irisray` command. Each command imports its work when it runs, so that help is instant."""

import atexit
import gc
import os
import sys

import typer

from irisray.cli import galleries, images, reproducing, running, scoring, tokens, training, tuning, upkeep
from irisray.cli.output import complain
from irisray.errors import IrisrayError

# A crash must not print local variables: they hold images and templates.
app = typer.Typer(
    help="Identify a visible-light photo of an eye in a gallery of near-infrared enrolments.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    running.demo,
    images.simulate,
    images.inspect,
    galleries.enroll,
    galleries.identify,
    images.verify,
    scoring.score,
    scoring.evaluate,
    images.translate,
    reproducing.reproduce,
    running.serve,
    running.bench,
    running.doctor,
):
    app.command()(command)
app.add_typer(upkeep.upkeep, name="gallery")
app.add_typer(tokens.token, name="token")
app.add_typer(training.train, name="train")
app.add_typer(tuning.tune, name="tune")
app.add_typer(scoring.cache, name="cache")


def main(arguments: list[str] | None = None) -> None:
    """Exits with 0 if all went well, 1 if some inputs were unusable, and 2 if nothing could be done."""
    # Batches use one thread for each image. These libraries' own pools would only fight them for the cores.
    for variable in ("OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ.setdefault(variable, "1")
    # Looking for cycles among torch's objects, while they are imported and again at the exit, takes half a second.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    try:
        app(arguments, prog_name="irisray")
    except (IrisrayError, OSError) as error:
        complain(f"error: {error}")
        sys.exit(2)
