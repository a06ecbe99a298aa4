"""A Ray Tune experiment that goes on where it was stopped. Import this only while Ray runs: see `local_ray`."""

from collections.abc import Callable
from typing import Any

from ray import tune

from irisray.cluster.trainer import folder_of, storage
from irisray.errors import TrainingError
from irisray.locations import Location
from irisray.training.loop import Metrics, State
from irisray.training.runs import CHECKPOINTS, Watch

NAME = "tune"
SHOWN = "shown"  # The key of a result that lists its metrics for the user.


class Relay(tune.Callback):
    watch: Watch  # Set on the class, since Ray pickles instances with a search.

    def on_trial_result(self, iteration: int, trials: list[Any], trial: Any, result: dict[str, Any], **_: Any) -> None:
        Relay.watch({"trial": trials.index(trial) + 1} | {name: result[name] for name in result[SHOWN]})


def report(metrics: Metrics, state: State | None = None) -> None:
    """From a trial. With a state, this is a checkpoint."""
    result = metrics | {SHOWN: list(metrics)}
    if state is None:
        tune.report(result)
        return
    with folder_of(state) as folder:
        tune.report(result, checkpoint=tune.Checkpoint.from_directory(folder))


def run_trials(
    out: Location,
    trainable: Callable[..., None],
    space: dict[str, Any],
    trials: int,
    kept: int | None,
    watch: Watch,
    **config: Any,
) -> Any:
    """Returns Ray's grid of results. `config` is for its TuneConfig.

    Ray's record of a killed experiment lags, and the checkpoint that it names must be among each trial's last `kept`.
    """
    Relay.watch = watch
    place = storage(out / CHECKPOINTS)
    path, filesystem = f"{place['storage_path']}/{NAME}", place.get("storage_filesystem")
    if tune.Tuner.can_restore(path, filesystem):
        tuner = tune.Tuner.restore(
            path, trainable, resume_errored=True, param_space=space, storage_filesystem=filesystem
        )
    else:
        tuner = tune.Tuner(
            trainable,
            param_space=space,
            tune_config=tune.TuneConfig(reuse_actors=True, **config),
            run_config=tune.RunConfig(
                name=NAME,
                verbose=0,
                callbacks=[Relay()],
                checkpoint_config=tune.CheckpointConfig(num_to_keep=kept),
                failure_config=tune.FailureConfig(max_failures=1),
                **place,
            ),
        )
    grid = tuner.fit()
    if grid.num_terminated < trials:
        cause = str(grid.errors[0]).strip().splitlines()[-1] if grid.errors else "it was interrupted"
        raise TrainingError(f"{grid.num_terminated} of {trials} trials are done ({cause}): repeat the command")
    return grid
