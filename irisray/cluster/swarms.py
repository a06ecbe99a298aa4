"""The Gabor swarm on Ray Tune: a trial for each flight, and a step for each iteration. Import only while Ray runs."""

from ray import tune

from irisray.cluster.experiments import report, run_trials
from irisray.cluster.trainer import state_in
from irisray.locations import Location
from irisray.training.gabor import Fitnesses, Tuning
from irisray.training.runs import Watch


def fly(tuning: Tuning, out: Location, at_once: int, watch: Watch) -> list[Fitnesses]:
    count = len(tuning.flights)
    space = {"flight": tune.grid_search(list(range(count)))}
    trainable = tune.with_parameters(_trial, tuning=tuning)
    grid = run_trials(out, trainable, space, count, None, watch, max_concurrent_trials=at_once)
    return [state_in(one.checkpoint)["fitnesses"] for one in sorted(grid, key=lambda one: one.config["flight"])]


def _trial(config: dict[str, int], tuning: Tuning) -> None:
    last = tune.get_checkpoint()
    for known in tuning.flown(tuning.flights[config["flight"]], state_in(last)["fitnesses"] if last else []):
        report({"step": len(known), "fitness": max(map(max, known))}, {"fitnesses": known})
