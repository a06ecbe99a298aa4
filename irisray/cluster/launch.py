"""The launcher that runs a training loop on Ray Train."""

from irisray.cluster.local import on_ray
from irisray.locations import Location
from irisray.training.loop import Run, State
from irisray.training.runs import Watch


def launch_on_ray(run: Run, out: Location, watch: Watch) -> State:
    """Train on `run.workers` workers, resuming from the checkpoints in `out`."""
    with on_ray(cpus=run.workers + 1):
        from irisray.cluster.trainer import fit

        return fit(run, out, watch)
