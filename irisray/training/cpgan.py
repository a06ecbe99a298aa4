"""The cpGAN's training loop, for one process or for each of a torch process group."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, distributed, nn
from torch.nn import functional

from irisray.errors import TrainingError
from irisray.eye.photo import SPECTRA
from irisray.gan.losses import adversarial_loss, coupling_loss
from irisray.gan.networks import make_discriminators, make_generators, squash
from irisray.matching.model import Model
from irisray.matching.threshold import simulate_cohort
from irisray.training.pairs import Pairs
from irisray.training.settings import TrainingSettings

REACH = 7  # In positions: the 20 degrees that a search allows.
PARTS = ("generators", "discriminators")
State = dict[str, Any]
Metrics = dict[str, float]


@dataclass(frozen=True)
class Run:
    """Everything that a worker needs."""

    settings: TrainingSettings
    pairs: Pairs
    start: Model | None  # Whose weights to begin with.
    workers: int
    data: dict[str, Any]  # What it trains on, for the model's history.
    refusals: dict[str, str] = field(default_factory=dict)  # Why each unusable image was left out.

    @property
    def record(self) -> dict[str, Any]:
        start = self.start and self.start.fingerprint
        return {"part": "cpgan", "data": self.data, "workers": self.workers, "from": start, **asdict(self.settings)}


def train(run: Run, checkpoint: Path | None, report: Callable[[Metrics, State], None], device: torch.device) -> None:
    """Run from the checkpoint to the last step. `report` gets the mean losses and a state to save, now and then."""
    settings = run.settings
    torch.manual_seed(settings.seed)
    networks = {
        "generators": make_generators(settings.model.network).to(device),
        "discriminators": make_discriminators(settings.model.network).to(device),
    }
    optimisers = {
        "generators_optimiser": torch.optim.Adam(networks["generators"].parameters(), betas=(0.9, 0.99)),
        "discriminators_optimiser": torch.optim.Adam(networks["discriminators"].parameters(), betas=(0.5, 0.999)),
    }
    stateful: dict[str, Any] = networks | optimisers
    done = 0
    if checkpoint:
        saved = torch.load(checkpoint, map_location=device, weights_only=True)
        done = saved["step"]
        for name, part in stateful.items():
            part.load_state_dict(saved[name])
    elif run.start:
        for name, part in networks.items():
            run.start.restore(name, part)

    rank = distributed.get_rank() if distributed.is_initialized() else 0
    recent: list[Metrics] = []
    for step in range(done, settings.steps):
        textures = _batch(run, step * run.workers + rank).to(device)
        objectives, metrics = _losses(networks["generators"], networks["discriminators"], textures, settings)
        if not all(map(math.isfinite, metrics.values())):
            raise TrainingError(f"a loss stopped being a number at step {step + 1}: lower learning_rate")
        rate = settings.learning_rate * _schedule(step, settings.steps)
        # Both gradients are taken before either network changes.
        for objective, network in zip(objectives, networks.values(), strict=True):
            network.zero_grad()
            objective.backward(inputs=list(network.parameters()))
            _average_gradients(network)
        for optimiser, share in zip(optimisers.values(), (1.0, 0.1), strict=True):
            optimiser.param_groups[0]["lr"] = share * rate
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
    arrays = {f"{part}.{name}": tensor.numpy() for part in PARTS for name, tensor in state[part].items()}
    history = [*(run.start.history if run.start else []), run.record]
    return Model(run.settings.model, arrays | {"cohort": simulate_cohort(run.settings.model)}, history)


def _batch(run: Run, number: int) -> Tensor:
    settings = run.settings
    textures = run.pairs.batch(settings.seed, number, settings.batch)
    vis = textures[:, 0]
    share = np.random.default_rng([settings.seed, number, 1]).uniform(0, settings.clutter, (len(vis), 1, 1))
    other = np.roll(vis, 1, axis=0)[:, :, ::-1]
    textures[:, 0] = (vis + share * other * (vis != 0)) / np.sqrt(1 + share**2)
    return torch.from_numpy(textures)


def _losses(
    generators: Any, discriminators: nn.ModuleDict, textures: Tensor, settings: TrainingSettings
) -> tuple[tuple[Tensor, Tensor], Metrics]:
    """The generators' objective and the discriminators', and their terms."""
    inputs = {"vis": textures[:, 0], "nir": textures[:, 1]}
    encoded = {spectrum: generators[spectrum].encode(inputs[spectrum]) for spectrum in SPECTRA}
    probes = generators["vis"].embeddings(encoded["vis"][0], REACH)
    references = generators["nir"].embeddings(encoded["nir"][0], 0)[:, 0]
    same_eye = torch.eye(len(textures), dtype=torch.bool, device=textures.device)
    cosines = torch.einsum("ptd,rd->prt", probes, references)
    coupling = coupling_loss(cosines, same_eye, settings.margin, settings.impostor_weight)

    reconstruction = adversarial = discrimination = coupling.new_zeros(())
    for spectrum in SPECTRA:
        real, judge = squash(inputs[spectrum][: settings.rebuilt]), discriminators[spectrum]
        rebuilt = generators[spectrum].decode(*(layer[: settings.rebuilt] for layer in encoded[spectrum]))
        reconstruction = reconstruction + functional.mse_loss(rebuilt, real)
        adversarial = adversarial + adversarial_loss(judge(rebuilt), real=True)
        discrimination = (
            discrimination + adversarial_loss(judge(real), True) + adversarial_loss(judge(rebuilt.detach()), False)
        )

    total = coupling + settings.adversarial_weight * adversarial + settings.reconstruction_weight * reconstruction
    separation = cosines[same_eye].amax(dim=1).mean() / cosines[~same_eye].std()
    terms = {"coupling": coupling, "reconstruction": reconstruction, "adversarial": adversarial}
    terms |= {"discrimination": discrimination, "separation": separation}
    return (total, discrimination), {name: term.item() for name, term in terms.items()}


def _schedule(step: int, steps: int) -> float:
    """A short warm-up, then half a cosine."""
    return min((step + 1) / (0.03 * steps), (1 + math.cos(math.pi * step / steps)) / 2)


def _average_gradients(network: nn.Module) -> None:
    if distributed.is_initialized():
        for gradient in (parameter.grad for parameter in network.parameters() if parameter.grad is not None):
            distributed.all_reduce(gradient)
            gradient.div_(distributed.get_world_size())
