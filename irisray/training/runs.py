"""A run's folder: its checkpoints and logs while it lasts, and its model at the end."""

import io
import json
from collections.abc import Callable
from typing import Any

import torch

from irisray.errors import TrainingError
from irisray.kernels.devices import accelerator
from irisray.locations import Location, names_in, write, writing
from irisray.matching.model import FILES, Model
from irisray.training import loop
from irisray.training.loop import Metrics, Run, State

STATE_FILE, CLAIM, CHECKPOINTS, LOGS = "state.pt", "run.json", "checkpoints", "tensorboard"
Watch = Callable[[Metrics], None]
Launcher = Callable[[Run, Location, Watch], State]  # Trains in a run's folder, and returns the last state.


def train_into(out: Location, run: Run, launch: Launcher, watch: Watch) -> Model:
    """Train, or resume the same run, and leave the model in `out`."""
    claim(out, run.record)
    model = loop.finish(run, launch(run, out, watch)["best"])
    model.save(out)
    return model


def claim(out: Location, record: dict[str, Any]) -> None:
    """Refuse a folder that holds another run or a model."""
    content, claimed = json.dumps(record, indent=2).encode(), CLAIM in names_in(out / CHECKPOINTS)
    if (out / CHECKPOINTS / CLAIM).read_bytes() != content if claimed else set(FILES) & names_in(out):
        raise TrainingError(
            f"{out} holds another run or model: choose a new --out, or repeat the first command exactly"
        )
    write(out / CHECKPOINTS / CLAIM, content)


def launch_here(run: Run, out: Location, watch: Watch) -> State:
    """Run the loop in this process."""
    latest = out / CHECKPOINTS / STATE_FILE

    def report(metrics: Metrics, state: State) -> None:
        with writing(latest) as file:
            torch.save(state, file)
        watch(metrics)

    saved = read_state(latest) if STATE_FILE in names_in(latest.parent) else None
    loop.train(run, saved, report, best_device(), out / LOGS)
    return read_state(latest)


def read_state(file: Location) -> State:
    return torch.load(io.BytesIO(file.read_bytes()), map_location="cpu", weights_only=True)


def best_device() -> torch.device:
    return accelerator() or torch.device("cpu")
