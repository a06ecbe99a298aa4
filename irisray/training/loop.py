"""The training loop, for one process or for each of a torch process group."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
import torch
from torch import Tensor, distributed, nn
from torch.optim import Optimizer

from irisray.errors import TrainingError
from irisray.matching.model import Model, load_model
from irisray.training.settings import LoopSettings

State = dict[str, Any]
Metrics = dict[str, float]
Networks = dict[str, nn.Module]
Settings = TypeVar("Settings", bound=LoopSettings)


@dataclass(frozen=True, kw_only=True)
class Run(ABC, Generic[Settings]):
    """Everything that a worker needs to train one part of a model."""

    part: ClassVar[str]
    settings: Settings
    start: Model | None  # Whose weights to begin with. Its other parts, or the default model's, are kept.
    workers: int
    data: dict[str, Any]  # What it trains on, for the model's history.
    refusals: dict[str, str] = field(default_factory=dict)  # Why each unusable image was left out.

    @abstractmethod
    def networks(self) -> Networks:
        """Untrained, under their names in a model."""

    @abstractmethod
    def optimisers(self, networks: Networks) -> list[Optimizer]:
        """At their highest learning rates."""

    @abstractmethod
    def losses(self, networks: Networks, number: int, device: torch.device) -> tuple[Sequence[Tensor], Metrics]:
        """Each network's objective on the batch of this number, and the terms to log."""

    @abstractmethod
    def completed(self, model: Model) -> Model:
        """With whatever else follows from this run."""

    @property
    def record(self) -> dict[str, Any]:
        start = self.start and self.start.fingerprint
        return {"part": self.part, "data": self.data, "workers": self.workers, "from": start, **asdict(self.settings)}


def train(run: Run, checkpoint: Path | None, report: Callable[[Metrics, State], None], device: torch.device) -> None:
    """Run from the checkpoint to the last step. `report` gets the mean losses and a state to save, now and then."""
    settings = run.settings
    torch.manual_seed(settings.seed)
    networks = {name: network.to(device) for name, network in run.networks().items()}
    optimisers = run.optimisers(networks)
    peaks = [optimiser.param_groups[0]["lr"] for optimiser in optimisers]
    stateful: dict[str, Any] = networks | {f"optimiser {number}": one for number, one in enumerate(optimisers)}
    done = 0
    if checkpoint:
        saved = torch.load(checkpoint, map_location=device, weights_only=True)
        done = saved["step"]
        for name, part in stateful.items():
            part.load_state_dict(saved[name])
    elif run.start:
        for name, network in networks.items():
            run.start.restore(name, network)

    rank = distributed.get_rank() if distributed.is_initialized() else 0
    recent: list[Metrics] = []
    for step in range(done, settings.steps):
        objectives, metrics = run.losses(networks, step * run.workers + rank, device)
        if not all(map(math.isfinite, metrics.values())):
            raise TrainingError(f"a loss stopped being a number at step {step + 1}: lower learning_rate")
        # Every gradient is taken before any network changes.
        for objective, network in zip(objectives, networks.values(), strict=True):
            network.zero_grad()
            objective.backward(inputs=list(network.parameters()))
        _average_gradients(networks)
        for optimiser, peak in zip(optimisers, peaks, strict=True):
            optimiser.param_groups[0]["lr"] = peak * _schedule(step, settings.steps)
            optimiser.step()
        recent.append(metrics)
        if (step + 1) % settings.checkpoint_every == 0 or step + 1 == settings.steps:
            means = {name: float(np.mean([one[name] for one in recent])) for name in metrics}
            state = {name: part.state_dict() for name, part in stateful.items()}
            report({"step": step + 1, **means}, {"step": step + 1, **state})
            recent = []


def finish(run: Run, checkpoint: Path) -> Model:
    """The model that a run's last checkpoint holds."""
    state = torch.load(checkpoint, map_location="cpu", weights_only=True)
    trained = {f"{part}.{name}": tensor.numpy() for part in run.networks() for name, tensor in state[part].items()}
    base = load_model(run.start)
    kept = [earlier for earlier in base.history if run.start or earlier["part"] != run.part]
    return run.completed(replace(base, arrays=base.arrays | trained, history=[*kept, run.record]))


def _schedule(step: int, steps: int) -> float:
    """A short warm-up, then half a cosine."""
    return min((step + 1) / (0.03 * steps), (1 + math.cos(math.pi * step / steps)) / 2)


def _average_gradients(networks: Networks) -> None:
    """In one message, since each has a fixed cost."""
    if distributed.is_initialized():
        gradients = [one.grad for network in networks.values() for one in network.parameters() if one.grad is not None]
        joined = torch.cat([gradient.flatten() for gradient in gradients]) / distributed.get_world_size()
        distributed.all_reduce(joined)
        for gradient, mean in zip(gradients, joined.split([one.numel() for one in gradients]), strict=True):
            gradient.copy_(mean.view(gradient.shape))
