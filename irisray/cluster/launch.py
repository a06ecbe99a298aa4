"""The launchers that run a training loop on Ray Train, and a swarm on Ray Tune."""

from irisray.cluster.local import on_ray
from irisray.locations import Location
from irisray.training.gabor import Fitnesses, Tuning
from irisray.training.loop import Run, State
from irisray.training.runs import Watch


def launch_on_ray(run: Run, out: Location, watch: Watch) -> State:
    """Train on `run.workers` workers, resuming from the checkpoints in `out`."""
    with on_ray(cpus=run.workers + 1):
        from irisray.cluster.trainer import fit

        return fit(run, out, watch)


def fly_on_ray(workers: int, watch: Watch, tuning: Tuning, out: Location) -> list[Fitnesses]:
    """Each flight's fitnesses, resuming from the checkpoints in `out`."""
    with on_ray(cpus=workers):
        from irisray.cluster.swarms import fly

        return fly(tuning, out, workers, watch)
