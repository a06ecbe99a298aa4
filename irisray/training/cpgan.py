"""A run that trains the cpGAN."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, distributed
from torch.nn import functional

from irisray.data.protocols import find_resolution
from irisray.eye.photo import SPECTRA
from irisray.eye.strip import Strip, at_low_resolution
from irisray.gan.cpgan import make_discriminators, make_generators
from irisray.gan.losses import adversarial_losses, coupling_loss
from irisray.gan.settings import POSITIONS
from irisray.matching.freedom import Freedom
from irisray.matching.matchers import Matcher, make_matcher
from irisray.matching.model import Model
from irisray.training.fusion import refitted
from irisray.training.gan import GanRun, as_tensor
from irisray.training.loop import Networks, Terms
from irisray.training.pairs import Pair
from irisray.training.settings import CpganSettings

REACH = Freedom().reach(POSITIONS)


@dataclass(frozen=True, kw_only=True)
class CpganRun(GanRun[CpganSettings]):
    part = "cpgan"

    @property
    def kept(self) -> tuple[str, ...]:
        return "generators", "discriminators"

    def networks(self) -> Networks:
        sizes = self.settings.model.network
        return {"generators": make_generators(sizes), "discriminators": make_discriminators(sizes)}

    def losses(self, networks: Networks, step: int, rank: int, device: torch.device) -> tuple[Sequence[Tensor], Terms]:
        settings, (eyes, pairs) = self.settings, self.own_pairs(step, rank)
        generators: Any = networks["generators"]
        discriminators: Any = networks["discriminators"]
        clutter = np.random.default_rng([settings.seed, step, 1]).uniform(
            0, settings.clutter, (self.workers, len(pairs))
        )
        inputs = self._inputs(pairs, clutter[rank], device)
        encoded: dict[str, Any] = {spectrum: generators[spectrum].encode(inputs[spectrum]) for spectrum in SPECTRA}
        terms: Any = Counter()
        some = settings.some_of_batch(settings.rebuilt)
        for spectrum in SPECTRA:
            real, made = (
                inputs[spectrum][some],
                generators[spectrum].decode([_pick(one, some) for one in encoded[spectrum]]),
            )
            fooled, judged = adversarial_losses(discriminators[spectrum], made, real)
            terms.update(reconstruction=functional.mse_loss(made, real), perceptual=self.perceptual(made, real))
            terms.update(adversarial=fooled, discrimination=judged)

        with torch.autocast(device.type, enabled=False):
            probes, references = (
                generators[spectrum].embeddings(_gathered(encoded[spectrum][-1].float()), reach)
                for spectrum, reach in (("vis", REACH), ("nir", 0))
            )
            cosines = torch.einsum("ptd,rd->prt", probes, references[:, 0])
            same_eye = torch.from_numpy(eyes[:, None] == eyes).to(device)
            terms["coupling"] = coupling_loss(cosines, same_eye, settings.margin, settings.impostor_weight)
        strangers = cosines.detach()[~same_eye]
        terms["spread"] = references.detach().std(dim=0).norm()
        terms["separation"] = (cosines.detach()[same_eye].amax(dim=1).mean() - strangers.mean()) / (
            strangers.std() + 1e-9
        )
        total = (
            terms["coupling"]
            * self.workers  # Each worker holds only its share of this gradient, and they are averaged.
            + settings.adversarial_weight * terms["adversarial"]
            + settings.perceptual_weight * terms["perceptual"]
            + settings.reconstruction_weight * terms["reconstruction"]
        )
        return (total, terms["discrimination"]), dict(terms)

    def completed(self, model: Model) -> Model:
        return refitted(replace(model, settings=self.settings.model), changed=("elastic", "cpgan"))

    def matcher(self, model: Model) -> Matcher:
        return make_matcher("cpgan", replace(model, settings=self.settings.model))

    def as_seen(self, pair: Pair) -> tuple[Strip, Strip]:
        low_vis, low_nir = find_resolution(self.settings.resolution)
        vis = at_low_resolution(pair.vis) if low_vis else pair.vis
        nir = at_low_resolution(pair.nir) if low_nir else pair.nir
        return vis, nir

    def rows_to_show(self, networks: Networks, pair: Pair, device: torch.device) -> list[Tensor]:
        generators: Any = networks["generators"]
        inputs = self._inputs([pair], np.zeros(1), device).items()
        return [row for name, one in inputs for row in (one, generators[name].decode(generators[name].encode(one)))]

    def _inputs(self, pairs: list[Pair], clutter: np.ndarray, device: torch.device) -> dict[str, Tensor]:
        """A VIS plane's mirror image is like another eye's, and stands in for pigment and reflections."""
        model, strips = self.settings.model, zip(*map(self.as_seen, pairs), strict=True)
        vis, nir = (np.stack([model.plane_of(strip) for strip in side]) for side in strips)
        share = clutter.astype(np.float32)[:, None, None]
        vis = (vis + share * vis[:, :, ::-1] * (vis != 0)) / np.sqrt(1 + share**2)
        return {
            "vis": as_tensor(list(model.squashed(vis)), device),
            "nir": as_tensor(list(model.squashed(nir)), device),
        }


def _pick(layer: Tensor, some: slice) -> Tensor:
    """`layer[some]`, with a gradient whose channels come last too. Converting it would cost a tenth of a step."""
    return layer.permute(0, 2, 3, 1)[some].permute(0, 3, 1, 2)


def _gathered(own: Tensor) -> Tensor:
    """Every worker's batch, in order. Only this worker's part carries a gradient."""
    if not distributed.is_initialized():
        return own
    own = own.contiguous()
    parts = [torch.empty_like(own) for _ in range(distributed.get_world_size())]
    distributed.all_gather(parts, own.detach())
    parts[distributed.get_rank()] = own
    return torch.cat(parts)
