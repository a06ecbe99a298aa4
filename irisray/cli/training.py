"""Commands that train a part of a model, search its settings, or repeat the GAN paper's experiments."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer

from irisray.cli.options import Eyes, Protocol, Scenario
from irisray.cli.output import bar, complain, finish, progress, say
from irisray.errors import SettingsError

if TYPE_CHECKING:
    from irisray.locations import Location
    from irisray.training.loop import Run

train = Typer(help="Train a part of a model.", no_args_is_help=True)
tune = Typer(help="Search for training settings.", no_args_is_help=True)
Out = Annotated[str, Option(help="The folder to fill, local or s3://. Repeating the command resumes it.")]
Images = Annotated[list[str] | None, Argument(metavar="[SOURCE]...", help="Default: the simulator.")]
Config = Annotated[Path | None, Option(help="A TOML file of settings.")]
Preset = Annotated[str, Option(help="The settings to begin from: default, paper (the GANs), or pooled (the cpGAN).")]
Steps = Annotated[int | None, Option(help="In place of the settings' own.")]
Workers = Annotated[int, Option(min=1, max=1024, help="Ray workers.")]
Start = Annotated[str | None, Option("--from", help="A model to begin from.")]
WithoutFold = Annotated[str | None, Option(help="Leave out the people of this fold.")]
Local = Annotated[bool, Option("--local", help="Run the same loop in this process, without Ray.")]
PURPOSES = {
    "cpgan": "Train the coupled GAN whose embeddings make the shortlist, on eyes in both spectra.",
    "cgan": "Train a GAN that translates one spectrum into the other, on eyes in both spectra.",
    "segmenter": "Train the segmenter on the simulator, and on photos that the --from model or else Hough labels.",
}


def _add_command(part: str) -> None:
    @train.command(part, help=PURPOSES[part])
    def command(
        out: Out,
        sources: Images = None,
        config: Config = None,
        preset: Preset = "default",
        scenario: Annotated[str | None, Option(help="1, 2a, 2b or 3.", hidden=part != "cgan")] = None,
        steps: Steps = None,
        workers: Workers = 2,
        start: Start = None,
        protocol: Protocol = "default",
        eyes: Eyes = None,
        without_fold: WithoutFold = None,
        local: Local = False,
    ) -> None:
        from irisray.cluster.launch import launch_on_ray
        from irisray.training.runs import launch_here, train_into

        choice, changes = (protocol, without_fold, eyes), _changes(config, steps=steps, scenario=scenario)
        options = {"changes": changes, "preset": preset, "start": start, "workers": 1 if local else workers}
        with (
            _planned(part, out, sources, choice, options) as (folder, run),
            bar(run.settings.steps, "Training") as reach,
        ):

            def watch(metrics: dict[str, float]) -> None:
                reach(metrics["step"])
                _log(metrics)

            model = train_into(folder, run, launch_here if local else launch_on_ray, watch)
        say(f"Wrote model {model.fingerprint} to {out}, from step {model.history[-1]['kept_step']}.")
        _finish(run)


for name in PURPOSES:
    _add_command(name)


@tune.command()
def lambdas(
    out: Out,
    sources: Images = None,
    part: Annotated[str, Option(help="cpgan for lambdas 3 to 5 and the margin, or cgan for 1 and 2.")] = "cpgan",
    trials: Annotated[int, Option(min=1, max=10_000, help="How many settings to try.")] = 12,
    search: Annotated[str, Option(help="optuna, or random as in the paper.")] = "optuna",
    config: Config = None,
    preset: Preset = "default",
    scenario: Scenario = None,
    steps: Annotated[
        int | None, Option(help="Of a trial that isn't stopped early. Default: the settings' own.")
    ] = None,
    workers: Annotated[int, Option(min=1, max=1024, help="Trials at once.")] = 2,
    start: Start = None,
    protocol: Protocol = "default",
    eyes: Eyes = None,
    without_fold: WithoutFold = None,
) -> None:
    """Search a GAN's loss weights for the lowest EER on validation people."""
    from irisray.cluster.local import on_ray
    from irisray.training.search import RANGES, Search

    if part not in RANGES:
        raise SettingsError(f"--part must be {' or '.join(RANGES)}, not {part!r}")
    changes = _changes(config, steps=steps, scenario=scenario)
    options = {"changes": changes, "preset": preset, "start": start, "for_search": True}
    with _planned(part, out, sources, (protocol, without_fold, eyes), options) as (folder, run):
        wanted = Search(run, trials, search)
        with on_ray(workers):
            from irisray.cluster.tuner import tune_into

            best = tune_into(folder, wanted, workers, _log).history[-1]
    weights = ", ".join(f"{name} {best[name]:.3g}" for name in wanted.ranges)
    say(f"The best validation EER is {best['validation_eer']:.2%}, with {weights}.")
    say(f"Wrote that model, trials.csv, trials.png and best.toml to {out}.")
    _finish(run)


def reproduce(
    sources: Annotated[
        list[str] | None, Argument(metavar="[DATA]...", help="PolyU, Cross-Eyed, WVU's manifest.")
    ] = None,
    out: Out = "irisray-tables",
    smoke: Annotated[bool, Option("--smoke", help="Only check the wiring, on a few simulated people.")] = False,
    config: Annotated[Path | None, Option(help="A TOML file with a table of settings for cgan and for cpgan.")] = None,
    preset: Annotated[str, Option(help="paper, or default for the narrow networks.")] = "paper",
    eyes: Annotated[Path | None, Option(help="A table of PolyU's subjects, and perhaps eyes, to use.")] = None,
    workers: Workers = 1,
    local: Local = False,
) -> None:
    """Train and test the GAN paper's tables II to IX, and print them beside its figures."""
    from irisray.cluster.launch import launch_on_ray
    from irisray.cluster.local import on_ray, reachable
    from irisray.locations import locate
    from irisray.reproduction import run
    from irisray.training.runs import launch_here

    changes, local = _changes(config), local or smoke
    if bool(sources) == smoke or not all(key in run.SMOKE and isinstance(changes[key], dict) for key in changes):
        raise SettingsError("give either DATA or --smoke, and keep any settings in tables named cgan and cpgan")
    with ExitStack() as stack:
        if smoke:
            folder: Location = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            sets = run.smoke_sets(Path(str(folder), "eyes"))
            changes = {part: run.SMOKE[part] | changes.get(part, {}) for part in run.SMOKE}
        else:
            folder, sets = reachable(locate(out)), run.name_sets(sources or [])
        if not local:
            stack.enter_context(on_ray(workers + 1))
        launch = launch_here if local else launch_on_ray
        rows = list(run.Reproduction(sets, folder, preset, changes, eyes, 1 if local else workers, launch, _log).rows())
        for line in run.write_tables(folder, rows, figures=not smoke).splitlines():
            say(line)
    say(f"All {len(rows)} rows ran. A smoke test gives no figures." if smoke else f"See {out}.")


def _changes(config: Path | None, **options: Any) -> dict[str, Any]:
    from irisray.settings import read_toml

    return (read_toml(config) if config else {}) | {key: value for key, value in options.items() if value is not None}


@contextmanager
def _planned(
    part: str, out: str, sources: list[str] | None, choice: tuple[str, str | None, Path | None], options: dict[str, Any]
) -> Iterator[tuple["Location", "Run"]]:
    """`choice` is the protocol, the fold to leave out, and the list of eyes."""
    from irisray.cluster.local import reachable
    from irisray.locations import locate
    from irisray.training.photos import Photos
    from irisray.training.plan import planned

    if not sources and choice != ("default", None, None):
        raise SettingsError("the simulator has no protocols, folds or lists of eyes: give a SOURCE")
    folder = reachable(locate(out))
    photos = Photos(sources, *choice, partial(progress, title="Reading")) if sources else None
    with planned(part, folder, photos, **options) as run:
        for name, reason in run.refusals.items():
            complain(f"{name}: unusable: {reason}")
        yield folder, run


def _log(metrics: dict[str, float]) -> None:
    complain(", ".join(f"{name} {value:.5g}" for name, value in metrics.items()))


def _finish(run: "Run") -> None:
    from irisray.cluster.local import in_job

    # Ray takes any other status than 0 for a failed job.
    finish(0 if in_job() else len(run.refusals), len(run.refusals) + 1)
