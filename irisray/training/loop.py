"""The training loop, for one process or for each of a torch process group."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
import torch
from torch import Tensor, distributed, nn
from torch.optim import Optimizer

from irisray.errors import TrainingError
from irisray.locations import Location
from irisray.matching.model import Model, load_model
from irisray.training.logs import log
from irisray.training.settings import LoopSettings

State = dict[str, Any]
Metrics = dict[str, float]
Terms = dict[str, Tensor]
Networks = dict[str, nn.Module]
Settings = TypeVar("Settings", bound=LoopSettings)
LEAST_SPREAD = 1e-5


@dataclass(frozen=True, kw_only=True)
class Run(ABC, Generic[Settings]):
    """Everything that a worker needs to train one part of a model."""

    part: ClassVar[str]
    settings: Settings
    start: Model | None  # Whose weights to begin with. Its other parts, or the default model's, are kept.
    workers: int
    data: dict[str, Any]  # What it trains on, for the model's history.

    @abstractmethod
    def networks(self) -> Networks:
        """Untrained, under their names in a model."""

    @abstractmethod
    def optimisers(self, networks: Networks) -> list[Optimizer]:
        """At their highest learning rates."""

    @abstractmethod
    def losses(self, networks: Networks, step: int, rank: int, device: torch.device) -> tuple[Sequence[Tensor], Terms]:
        """Each network's objective on one worker's share of a step, and the terms to log."""

    @property
    def kept(self) -> tuple[str, ...]:
        """The networks that go into the model."""
        return (self.part,)

    def replaces(self, earlier: dict[str, Any]) -> bool:
        """Whether that entry of a model's history made the networks that this run makes."""
        return bool(earlier["part"] == self.part)

    def completed(self, model: Model) -> Model:
        """With whatever else follows from this run."""
        return model

    def validate(self, model: Model) -> float | None:
        """The EER on people who are held out, if any are."""
        return None

    def picture(self, networks: Networks, device: torch.device) -> np.ndarray | None:
        """A grey sample of the networks' work, from 0 to 1."""
        return None

    @property
    def record(self) -> dict[str, Any]:
        start = self.start and self.start.checksum
        return {"part": self.part, "data": self.data, "workers": self.workers, "from": start, **asdict(self.settings)}


class Learner:
    """A run's networks and optimisers on one worker."""

    def __init__(self, run: Run, device: torch.device) -> None:
        torch.manual_seed(run.settings.seed)
        self.run, self.device = run, device
        self.networks = {name: network.to(device) for name, network in run.networks().items()}
        for name in run.kept:
            if run.start and run.start.part(name) and not run.settings.fresh:
                run.start.restore(name, self.networks[name])
        self._optimisers = run.optimisers(self.networks)
        self._peaks = [optimiser.param_groups[0]["lr"] for optimiser in self._optimisers]
        self.parts: dict[str, Any] = self.networks | {f"optimiser {n}": one for n, one in enumerate(self._optimisers)}
        self.rank = distributed.get_rank() if distributed.is_initialized() else 0
        self.set_mode(training=True)

    def set_mode(self, training: bool) -> None:
        for module in (module for network in self.networks.values() for module in network.modules()):
            module.training = training and not (self.run.settings.frozen_norms and isinstance(module, nn.BatchNorm2d))

    def learn(self, step: int) -> Metrics:
        settings = self.run.settings
        with torch.autocast(self.device.type, torch.bfloat16, enabled=uses_bf16(settings.precision, self.device)):
            objectives, terms = self.run.losses(self.networks, step, self.rank, self.device)
        # Every gradient is taken before any network changes. The objectives may share a discriminator's pass.
        for number, (objective, network) in enumerate(zip(objectives, self.networks.values(), strict=True), 1):
            network.zero_grad()
            objective.backward(inputs=list(network.parameters()), retain_graph=number < len(objectives))
        values = torch.stack([term.detach().float() for term in terms.values()])
        _average(
            [values, *(one.grad for net in self.networks.values() for one in net.parameters() if one.grad is not None)]
        )
        metrics = dict(zip(terms, values.tolist(), strict=True))
        if not all(map(math.isfinite, metrics.values())):
            raise TrainingError(
                f"a loss stopped being a number at step {step + 1}: lower learning_rate, in a new --out"
            )
        for optimiser, peak in zip(self._optimisers, self._peaks, strict=True):
            optimiser.param_groups[0]["lr"] = peak * (_schedule(step, settings.steps) if settings.decay else 1)
            optimiser.step()
        return metrics


def train(
    run: Run, saved: State | None, report: Callable[[Metrics, State], None], device: torch.device, logs: Location | None
) -> None:
    """Run from the saved state to the last step. `report` gets the mean losses and a state to save, now and then."""
    learner, settings = Learner(run, device), run.settings
    done, best = 0, {"eer": math.inf}
    if saved:
        done, best = saved["step"], saved["best"]
        torch.set_rng_state(saved["random"])
        for name, part in learner.parts.items():
            part.load_state_dict(saved[name])
    recent: list[Metrics] = []
    for step in range(done + 1, settings.steps + 1):
        recent.append(learner.learn(step - 1))
        if step % settings.checkpoint_every and step < settings.steps:
            continue
        metrics = {"step": step} | {name: float(np.mean([one[name] for one in recent])) for name in recent[0]}
        recent = []
        if metrics.get("spread", 1) < LEAST_SPREAD:
            raise TrainingError(
                f"by step {step} the networks give every eye one answer: lower learning_rate, in a new --out"
            )
        if learner.rank == 0:
            with torch.random.fork_rng(devices=[]):
                best = _review(learner, metrics, best, logs)
        state = {name: part.state_dict() for name, part in learner.parts.items()}
        report(metrics, state | {"step": step, "best": best, "random": torch.get_rng_state()})


def finish(run: Run, best: State) -> Model:
    """The model of the best checkpoint, which is the last unless there was validation."""
    return run.completed(_assembled(run, best))


def _assembled(run: Run, best: State) -> Model:
    base = load_model(run.start)
    arrays = {name: array for name, array in base.arrays.items() if name.split(".")[0] not in run.kept}
    arrays |= {name: tensor.numpy() for name, tensor in best["weights"].items()}
    outcome = {"kept_step": best["step"], "validation_eer": best["eer"] if math.isfinite(best["eer"]) else None}
    continued = run.start and not run.settings.fresh
    history = [earlier for earlier in base.history if continued or not run.replaces(earlier)]
    return replace(base, arrays=arrays, history=[*history, run.record | outcome])


def uses_bf16(precision: str, device: torch.device) -> bool:
    """`auto` means only where the hardware multiplies in bf16, since emulating it is slower than fp32."""
    if precision != "auto":
        return precision == "bf16"
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()


def _review(learner: Learner, metrics: Metrics, best: State, logs: Location | None) -> State:
    """Validate and log. Returns the best checkpoint so far; the later wins a tie."""
    run = learner.run
    states = ((part, learner.networks[part].state_dict()) for part in run.kept)
    weights = {f"{part}.{name}": tensor.cpu().clone() for part, state in states for name, tensor in state.items()}
    latest = {"weights": weights, "step": metrics["step"], "eer": math.inf}
    if (eer := run.validate(_assembled(run, latest))) is not None:
        metrics["validation_eer"] = latest["eer"] = eer
    if logs:
        learner.set_mode(training=False)
        with torch.no_grad():
            log(logs, metrics, run.picture(learner.networks, learner.device))
        learner.set_mode(training=True)
    return min(latest, best, key=lambda one: one["eer"])


def _schedule(step: int, steps: int) -> float:
    """A short warm-up, then half a cosine."""
    return min((step + 1) / (0.03 * steps), (1 + math.cos(math.pi * step / steps)) / 2)


def _average(tensors: list[Tensor]) -> None:
    """Over the workers, in place, and in one message, since each has a fixed cost."""
    if distributed.is_initialized():
        joined = torch.cat([tensor.flatten() for tensor in tensors]) / distributed.get_world_size()
        distributed.all_reduce(joined)
        for tensor, mean in zip(tensors, joined.split([one.numel() for one in tensors]), strict=True):
            tensor.copy_(mean.view(tensor.shape))
