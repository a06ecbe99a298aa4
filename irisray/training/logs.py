"""Event files for TensorBoard."""

import tempfile
from pathlib import Path

import numpy as np

from irisray.locations import Location, write


def log(folder: Location, metrics: dict[str, float], picture: np.ndarray | None) -> None:
    """One whole file for each checkpoint, since S3 can't append. A step that is repeated replaces its file."""
    from tensorboardX import SummaryWriter

    step = int(metrics["step"])
    with tempfile.TemporaryDirectory() as local:
        with SummaryWriter(local) as writer:
            for name in metrics.keys() - {"step"}:
                writer.add_scalar(name, metrics[name], step)
            if picture is not None:
                writer.add_image("sample", picture.clip(0, 1), step, dataformats="HW")
        (events,) = Path(local).iterdir()
        write(folder / f"events.out.tfevents.{step:010}", events.read_bytes())
