"""Ray Tune around the training loop. Import this only while Ray runs: see `local_ray`."""

from dataclasses import replace
from typing import Any

import cv2
import ray
from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search import BasicVariantGenerator
from ray.tune.search.optuna import OptunaSearch

from irisray.cluster.trainer import folder_of, state_in, storage
from irisray.errors import TrainingError
from irisray.locations import Location
from irisray.matching.model import Model
from irisray.settings import updated
from irisray.training import loop
from irisray.training.loop import Metrics, Run, State
from irisray.training.runs import CHECKPOINTS, Watch, best_device, claim
from irisray.training.search import GOAL, Search, write_results

NAME = "tune"


class Relay(tune.Callback):
    watch: Watch  # Set on the class, since Ray pickles instances with a search.

    def on_trial_result(self, iteration: int, trials: list[Any], trial: Any, result: Metrics, **_: Any) -> None:
        Relay.watch({"trial": trials.index(trial) + 1, "step": result["step"], GOAL: result[GOAL]})


def tune_into(out: Location, search: Search, at_once: int, watch: Watch) -> Model:
    """Search, or resume the same search. Leaves the best trial's model in `out`, with the table, plot and settings."""
    claim(out, search.record)
    Relay.watch = watch
    settings, place = search.run.settings, storage(out / CHECKPOINTS)
    resources = {"cpu": 1, "gpu": int(ray.cluster_resources().get("GPU", 0) > 0)}
    trainable = tune.with_resources(tune.with_parameters(_trial, run=search.run), resources)
    space = {name: tune.loguniform(*bounds) for name, bounds in search.ranges.items()}
    path, filesystem = f"{place['storage_path']}/{NAME}", place.get("storage_filesystem")
    if tune.Tuner.can_restore(path, filesystem):
        tuner = tune.Tuner.restore(
            path, trainable, resume_errored=True, param_space=space, storage_filesystem=filesystem
        )
    else:
        searcher = (
            OptunaSearch(points_to_evaluate=[search.first], seed=settings.seed)
            if search.method == "optuna"
            else BasicVariantGenerator([search.first], at_once, random_state=settings.seed)
        )
        early = min(max(settings.checkpoint_every, settings.steps // 4), settings.steps)
        tuner = tune.Tuner(
            trainable,
            param_space=space,
            tune_config=tune.TuneConfig(
                metric=GOAL,
                mode="min",
                search_alg=searcher,
                scheduler=ASHAScheduler("step", max_t=settings.steps, grace_period=early, reduction_factor=2),
                num_samples=search.trials,
                max_concurrent_trials=at_once,
                reuse_actors=True,
            ),
            run_config=tune.RunConfig(
                name=NAME,
                verbose=0,
                callbacks=[Relay()],
                checkpoint_config=tune.CheckpointConfig(num_to_keep=1),
                failure_config=tune.FailureConfig(max_failures=1),
                **place,
            ),
        )
    grid = tuner.fit()
    if grid.num_terminated < search.trials:
        cause = str(grid.errors[0]).strip().splitlines()[-1] if grid.errors else "it was interrupted"
        raise TrainingError(f"{grid.num_terminated} of {search.trials} trials are done ({cause}): repeat the command")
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

    def report(metrics: Metrics, state: State) -> None:
        with folder_of(state) as folder:
            tune.report(metrics | {GOAL: state["best"]["eer"]}, checkpoint=tune.Checkpoint.from_directory(folder))
        latest.update(step=metrics["step"], **{GOAL: state["best"]["eer"]})

    last, latest = tune.get_checkpoint(), {"step": 0.0, GOAL: 1.0}
    try:
        loop.train(_with(run, weights), last and state_in(last), report, best_device(), logs=None)
    except TrainingError:
        tune.report(latest)
