"""A run that trains the cpGAN."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.optim import Adam, Optimizer

from irisray.eye.photo import SPECTRA
from irisray.gan.losses import adversarial_loss, coupling_loss
from irisray.gan.networks import make_discriminators, make_generators, squash
from irisray.matching.model import Model
from irisray.matching.threshold import simulate_cohort
from irisray.training.loop import Metrics, Networks, Run
from irisray.training.pairs import Pairs
from irisray.training.settings import CpganSettings

REACH = 7  # In positions: the 20 degrees that a search allows.


@dataclass(frozen=True, kw_only=True)
class CpganRun(Run[CpganSettings]):
    part = "cpgan"
    pairs: Pairs

    def networks(self) -> Networks:
        sizes = self.settings.model.network
        return {"generators": make_generators(sizes), "discriminators": make_discriminators(sizes)}

    def optimisers(self, networks: Networks) -> list[Optimizer]:
        rate = self.settings.learning_rate
        return [
            Adam(networks["generators"].parameters(), rate, betas=(0.9, 0.99)),
            Adam(networks["discriminators"].parameters(), rate / 10, betas=(0.5, 0.999)),
        ]

    def losses(self, networks: Networks, number: int, device: torch.device) -> tuple[Sequence[Tensor], Metrics]:
        textures = _batch(self, number).to(device)
        return _losses(networks["generators"], networks["discriminators"], textures, self.settings)

    def completed(self, model: Model) -> Model:
        settings = self.settings.model
        return replace(model, settings=settings, arrays=model.arrays | {"cohort": simulate_cohort(settings)})


def _batch(run: CpganRun, number: int) -> Tensor:
    settings = run.settings
    textures = run.pairs.batch(settings.seed, number, settings.batch)
    vis = textures[:, 0]
    share = np.random.default_rng([settings.seed, number, 1]).uniform(0, settings.clutter, (len(vis), 1, 1))
    other = np.roll(vis, 1, axis=0)[:, :, ::-1]
    textures[:, 0] = (vis + share * other * (vis != 0)) / np.sqrt(1 + share**2)
    return torch.from_numpy(textures)


def _losses(
    generators: Any, discriminators: Any, textures: Tensor, settings: CpganSettings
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
