"""Ray Tune around the training loop. Import this only while Ray runs: see `local_ray`."""

from dataclasses import replace

import cv2
import ray
from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search import BasicVariantGenerator
from ray.tune.search.optuna import OptunaSearch

from irisray.cluster.experiments import report, run_trials
from irisray.cluster.trainer import state_in
from irisray.errors import TrainingError
from irisray.locations import Location
from irisray.matching.model import Model
from irisray.settings import updated
from irisray.training import loop
from irisray.training.loop import Metrics, Run, State
from irisray.training.runs import Watch, best_device, claim
from irisray.training.search import GOAL, Search, write_results

KEPT = 3  # Checkpoints of each trial.


def tune_into(out: Location, search: Search, at_once: int, watch: Watch) -> Model:
    """Search, or resume the same search. Leaves the best trial's model in `out`, with the table, plot and settings."""
    claim(out, search.record)
    settings = search.run.settings
    resources = {"cpu": 1, "gpu": int(ray.cluster_resources().get("GPU", 0) > 0)}
    early = min(max(settings.checkpoint_every, settings.steps // 4), settings.steps)
    grid = run_trials(
        out,
        tune.with_resources(tune.with_parameters(_trial, run=search.run), resources),
        {name: tune.loguniform(*bounds) for name, bounds in search.ranges.items()},
        search.trials,
        KEPT,
        watch,
        metric=GOAL,
        mode="min",
        search_alg=OptunaSearch(points_to_evaluate=[search.first], seed=settings.seed)
        if search.method == "optuna"
        else BasicVariantGenerator([search.first], at_once, random_state=settings.seed),
        scheduler=ASHAScheduler("step", max_t=settings.steps, grace_period=early, reduction_factor=2),
        num_samples=search.trials,
        max_concurrent_trials=at_once,
    )
    results = sorted((one for one in grid if one.checkpoint), key=lambda one: (one.metrics[GOAL], -one.metrics["step"]))
    if not results:
        raise TrainingError(
            "every trial diverged or collapsed before its first checkpoint: lower learning_rate, in a new --out"
        )
    write_results(out, search, [one.config | {name: one.metrics[name] for name in ("step", GOAL)} for one in results])
    model = loop.finish(_with(search.run, results[0].config), state_in(results[0].checkpoint)["best"])
    model.save(out)
    return model


def _with(run: Run, weights: dict[str, float]) -> Run:
    return replace(run, settings=updated(run.settings, {name: float(value) for name, value in weights.items()}))


def _trial(weights: dict[str, float], run: Run) -> None:
    """Weights under which training breaks down are an answer too, so the trial just ends."""
    cv2.setNumThreads(1)

    def reached(metrics: Metrics, state: State) -> None:
        latest.update(step=metrics["step"], **{GOAL: state["best"]["eer"]})
        report(latest, state)

    last, latest = tune.get_checkpoint(), {"step": 0.0, GOAL: 1.0}
    try:
        loop.train(_with(run, weights), last and state_in(last), reached, best_device(), logs=None)
    except TrainingError:
        report(latest)
