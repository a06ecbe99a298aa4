"""A run's folder: its checkpoints while it lasts, and its model at the end."""

import json
from collections.abc import Callable
from pathlib import Path

import torch

from irisray.errors import TrainingError
from irisray.matching.model import FILES, Model
from irisray.training import loop
from irisray.training.loop import Metrics, Run, State

STATE_FILE = "state.pt"
Launcher = Callable[[Run, Path, Callable[[Metrics], None]], Path]


def train_into(out: Path, run: Run, launch: Launcher, watch: Callable[[Metrics], None]) -> Model:
    """Train, or resume the same run, and leave the model in `out`. Another run's folder is refused."""
    checkpoints = out.resolve() / "checkpoints"
    claim = checkpoints / "run.json"
    record = json.dumps(run.record, indent=2)
    if claim.read_text() != record if claim.exists() else (out / FILES[0]).exists():
        raise TrainingError(
            f"{out} holds another run or model: choose a new --out, or repeat the first command exactly"
        )
    checkpoints.mkdir(mode=0o700, parents=True, exist_ok=True)
    claim.write_text(record)
    model = loop.finish(run, launch(run, checkpoints, watch))
    model.save(out)
    return model


def launch_here(run: Run, checkpoints: Path, watch: Callable[[Metrics], None]) -> Path:
    """Run the loop in this process. Returns the last checkpoint."""
    latest = checkpoints / STATE_FILE

    def report(metrics: Metrics, state: State) -> None:
        partial = latest.with_suffix(".partial")
        torch.save(state, partial)
        partial.replace(latest)
        watch(metrics)

    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    loop.train(run, latest if latest.exists() else None, report, device)
    return latest
