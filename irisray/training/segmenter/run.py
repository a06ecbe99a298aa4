"""A run that trains the locator and the tracer side by side."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.optim import Optimizer

from irisray.eye.learned.networks import Layer, make_networks
from irisray.eye.learned.settings import PLANES
from irisray.matching.model import Model
from irisray.training.loop import Networks, Run, Terms
from irisray.training.muon import Muon
from irisray.training.segmenter.examples import Examples
from irisray.training.settings import SegmenterSettings


@dataclass(frozen=True, kw_only=True)
class SegmenterRun(Run[SegmenterSettings]):
    part = "segmenter"
    examples: Examples

    def networks(self) -> Networks:
        return {"segmenter": make_networks()}

    def optimisers(self, networks: Networks) -> list[Optimizer]:
        both, rate = networks["segmenter"], self.settings.learning_rate
        filters: list[Any] = [layer[0].weight for layer in both.modules() if isinstance(layer, Layer)]
        others = [one for one in both.parameters() if not any(one is weight for weight in filters)]
        return [Muon(filters, rate), torch.optim.Adam(others, rate / 2, betas=(0.9, 0.99), fused=True)]

    def losses(self, networks: Networks, step: int, rank: int, device: torch.device) -> tuple[Sequence[Tensor], Terms]:
        both: Any = networks["segmenter"]
        batch = self.examples.batch(self.settings.seed, step * self.workers + rank, self.settings.batch)
        pictures, targets, weights = (torch.from_numpy(one).to(device) for one in batch["tracer"])
        terms = dict(zip(PLANES, _surprise(both["tracer"](pictures).float(), targets, weights), strict=True))
        pictures, targets, weights = (torch.from_numpy(one).to(device) for one in batch["locator"])
        cells = both["locator"](pictures).float()
        (terms["presence"],) = _surprise(cells[:, :1], targets[:, :1], weights[:, :1])
        misses = functional.smooth_l1_loss(cells[:, 1:], targets[:, 1:], reduction="none", beta=0.05)
        terms["place"] = (misses * weights[:, 1:]).mean()
        return [torch.stack(list(terms.values())).sum()], terms

    def completed(self, model: Model) -> Model:
        return replace(model, settings=replace(model.settings, segmenter="learned"))


def _surprise(logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """Each plane's cross-entropy, less that of a perfect answer to its soft targets."""
    least = torch.special.entr(targets) + torch.special.entr((1 - targets).clamp(min=0))
    crossed = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    return ((crossed - least) * weights).mean(dim=(0, 2, 3))
