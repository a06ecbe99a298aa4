"""A run that trains one of the cGAN's scenarios."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from irisray.eye.enhance import enhanced
from irisray.eye.strip import COLUMNS, ROWS, reduced
from irisray.gan.cgan import make_critic, make_translators
from irisray.gan.losses import adversarial_losses
from irisray.gan.settings import SCENARIOS
from irisray.matching.matchers import Matcher, make_matcher
from irisray.matching.model import Model
from irisray.training.gan import GanRun, as_tensor
from irisray.training.loop import Networks, Terms
from irisray.training.pairs import Pair
from irisray.training.registration import registered
from irisray.training.settings import CganSettings

SEAM = 8  # A sector wraps round like a ring, so this many columns at each end have false neighbours.


@dataclass(frozen=True, kw_only=True)
class CganRun(GanRun[CganSettings]):
    """Each generator of a scenario learns from real inputs and has its own discriminator: they train separately."""

    part = "cgan"

    @property
    def kept(self) -> tuple[str, ...]:
        return (f"cgan-{self.settings.scenario}",)  # The paper's discriminator alone would take 270 MB.

    def replaces(self, earlier: dict[str, Any]) -> bool:
        return earlier["part"] == self.part and earlier["scenario"] == self.settings.scenario

    def networks(self) -> Networks:
        settings = self.settings
        sizes = ((ROWS >> after.low, settings.columns >> after.low) for after in SCENARIOS[settings.scenario][1:])
        translators = make_translators(settings.scenario, settings.translator)
        return {
            self.kept[0]: translators,
            "critics": nn.ModuleList(make_critic(settings.critic_width, *size) for size in sizes),
        }

    def losses(self, networks: Networks, step: int, rank: int, device: torch.device) -> tuple[Sequence[Tensor], Terms]:
        settings, pairs = self.settings, self.own_pairs(step, rank)[1]
        rng = np.random.default_rng([settings.seed, step, 1])
        starts = 2 * rng.integers(COLUMNS // 2, size=(self.workers, settings.batch))[rank]
        sectors = [self._sector(pair, start) for pair, start in zip(pairs, starts.tolist(), strict=True)]
        *domains, mask = (as_tensor(list(planes), device) for planes in zip(*sectors, strict=True))
        translators, critics = (list(network.children()) for network in networks.values())
        terms: Any = Counter()
        for translator, critic, (source, target) in zip(translators, critics, pairwise(domains), strict=True):
            seen = functional.interpolate(mask, target.shape[2:])
            whole = translator(source)
            made, real = whole * seen, target * seen
            condition = functional.interpolate(source, target.shape[2:]) * seen
            fooled, judged = adversarial_losses(critic, *(torch.cat([one, condition], dim=1) for one in (made, real)))
            some = settings.some_of_batch(settings.perceived)
            terms.update(
                reconstruction=functional.mse_loss(made, real), perceptual=self.perceptual(made[some], real[some])
            )
            terms.update(adversarial=fooled, discrimination=judged, spread=whole.detach().std(dim=0).mean())
        total = (
            terms["reconstruction"]
            + settings.adversarial_weight * terms["adversarial"]
            + settings.perceptual_weight * terms["perceptual"]
        )
        return (total, terms["discrimination"]), dict(terms)

    def matcher(self, model: Model) -> Matcher:
        return make_matcher(self.kept[0], model)

    def rows_to_show(self, networks: Networks, pair: Pair, device: torch.device) -> list[Tensor]:
        source, *_, target, _ = (as_tensor([plane], device) for plane in self._planes(pair))
        return [source, networks[self.kept[0]](source), target]

    def _planes(self, pair: Pair) -> list[np.ndarray]:
        """The pair in each of the scenario's domains, and where both are in sight. The source is never resampled."""
        domains = SCENARIOS[self.settings.scenario]
        source, target = getattr(pair, domains[0].spectrum), getattr(pair, domains[-1].spectrum)
        target = target if pair.at_once else registered(target, onto=source)
        whole = {strip.spectrum: enhanced(strip) for strip in (source, target)}
        planes = [reduced(whole[one.spectrum]) if one.low else whole[one.spectrum] for one in domains]
        return [*planes, source.mask & target.mask]

    def _sector(self, pair: Pair, start: int) -> list[np.ndarray]:
        columns = self.settings.columns
        shrinks = [(plane, COLUMNS // plane.shape[1]) for plane in self._planes(pair)]
        planes = [np.roll(plane, -start // shrink, axis=1)[:, : columns // shrink] for plane, shrink in shrinks]
        if columns < COLUMNS:
            planes[-1][:, :SEAM] = planes[-1][:, -SEAM:] = False
        return planes
