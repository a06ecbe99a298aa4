"""Commands that search for settings on Ray Tune."""

from functools import partial
from typing import Annotated

from typer import Option, Typer

from irisray.cli import runs
from irisray.cli.options import Eyes, Protocol, Scenario
from irisray.cli.output import say
from irisray.cli.runs import Config, Images, Out, Preset, Start, WithoutFold, Workers
from irisray.errors import SettingsError

tune = Typer(help="Search for settings.", no_args_is_help=True)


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
    steps: Annotated[int | None, Option(help="Of a trial that isn't stopped early.")] = None,
    workers: Workers = 2,
    start: Start = None,
    protocol: Protocol = "default",
    eyes: Eyes = None,
    without_fold: WithoutFold = None,
) -> None:
    """Search a GAN's loss weights for the lowest EER on validation people."""
    from irisray.cluster.local import on_ray
    from irisray.training.plan import planned
    from irisray.training.search import RANGES, Search

    if part not in RANGES:
        raise SettingsError(f"--part must be {' or '.join(RANGES)}, not {part!r}")
    changes = runs.changes_in(config, steps=steps, scenario=scenario)
    folder, photos = runs.folder_at(out), runs.photos_in(sources, protocol, without_fold, eyes)
    with planned(part, folder, photos, changes, preset, start, for_search=True) as run:
        runs.name_refusals(photos)
        wanted = Search(run, trials, search)
        with on_ray(workers):
            from irisray.cluster.tuner import tune_into

            best = tune_into(folder, wanted, workers, runs.log).history[-1]
    weights = ", ".join(f"{name} {best[name]:.3g}" for name in wanted.ranges)
    say(f"The best validation EER is {best['validation_eer']:.2%}, with {weights}.")
    say(f"Wrote that model, trials.csv, trials.png and best.toml to {out}.")
    runs.finish_run(photos)


@tune.command()
def gabor(
    out: Out,
    sources: Images = None,
    budget: Annotated[str, Option("--budget", "--preset", help="default, or paper for 6 times as much.")] = "default",
    search: Annotated[str | None, Option(help="swarm, or random for as many points drawn at random.")] = None,
    swarms: Annotated[int | None, Option(help="Try so many settings of the swarm's inertia, c1, c2 and size.")] = None,
    config: Config = None,
    steps: Annotated[int | None, Option(help="Iterations of each restart.")] = None,
    workers: Workers = 2,
    start: Start = None,
    protocol: Protocol = "default",
    eyes: Eyes = None,
    without_fold: WithoutFold = None,
) -> None:
    """Search for the Gabor bank that best tells these eyes apart, and fit its fusion on other people."""
    from irisray.cluster.launch import fly_on_ray
    from irisray.matching.model import load_model
    from irisray.training.gabor import tuning_settings
    from irisray.training.gabor_results import tune_into

    changes = runs.changes_in(config, steps=steps, swarms=swarms)
    settings = tuning_settings(budget, changes, {"swarm": {"method": search}} if search else {})
    photos, fly = runs.photos_in(sources, protocol, without_fold, eyes), partial(fly_on_ray, workers, runs.log)
    model = tune_into(runs.folder_at(out), load_model(start), photos, settings, fly)
    runs.name_refusals(photos)
    record = model.history[-1]
    say(f"The best bank is {model.gabor}.")
    say(f"Its fitness is {record['fitness']:.2f}, where the fixed bank has {record['fixed_fitness']:.2f}.")
    say(f"Wrote that model, its filters, the convergence, trials.csv, blocks.csv and best.toml to {out}.")
    runs.finish_run(photos)
