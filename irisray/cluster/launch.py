"""The launcher that runs a training loop on Ray Train."""

from collections.abc import Callable
from pathlib import Path

from irisray.cluster.local import local_ray
from irisray.training.loop import Metrics, Run


def launch_on_ray(run: Run, checkpoints: Path, watch: Callable[[Metrics], None]) -> Path:
    """Train on `run.workers` workers of a private Ray, resuming from `checkpoints`. Returns the last checkpoint."""
    with local_ray(cpus=run.workers + 1) as private:
        from irisray.cluster.trainer import fit

        return fit(run, checkpoints, private, watch)
