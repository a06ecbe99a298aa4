"""What the cGAN's and the cpGAN's runs share: their data, their optimisers, and their validation."""

from abc import abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Adam, Optimizer

from irisray.eye.strip import Strip
from irisray.gan.perceptual import Perception
from irisray.matching.matchers import Matcher, Probes
from irisray.matching.model import Model
from irisray.metrics import Curve
from irisray.training.loop import Networks, Run
from irisray.training.pairs import Pair, Pairs, SimulatedPairs
from irisray.training.settings import GanSettings

Settings = TypeVar("Settings", bound=GanSettings)


@dataclass(frozen=True, kw_only=True)
class GanRun(Run[Settings]):
    """Its networks are the generators and then the discriminators."""

    pairs: Pairs
    held_out: Pairs | None  # Other people, for validation.
    vgg: dict[str, np.ndarray] = field(default_factory=dict, repr=False)

    @abstractmethod
    def matcher(self, model: Model) -> Matcher:
        """The one that validation scores with."""

    @abstractmethod
    def rows_to_show(self, networks: Networks, pair: Pair, device: torch.device) -> list[Tensor]:
        """Inputs and outputs from -1 to 1, each (1, 1, rows, columns)."""

    def as_seen(self, pair: Pair) -> tuple[Strip, Strip]:
        """VIS and NIR, at the resolutions that this run is for."""
        return pair.vis, pair.nir

    def optimisers(self, networks: Networks) -> list[Optimizer]:
        (generators, discriminators), settings = networks.values(), self.settings
        return [
            Adam(generators.parameters(), settings.learning_rate, settings.betas, fused=True),
            Adam(discriminators.parameters(), settings.learning_rate * settings.critic_rate, (0.5, 0.999), fused=True),
        ]

    def own_pairs(self, step: int, rank: int) -> tuple[np.ndarray, list[Pair]]:
        size = self.settings.batch
        return self.pairs.batch(self.settings.seed, step, size * self.workers, slice(rank * size, (rank + 1) * size))

    def perceptual(self, made: Tensor, real: Tensor) -> Tensor:
        if not self.settings.perceptual_weight:
            return made.new_zeros(())
        return self._perception.to(made.device).loss(made, real)

    def validate(self, model: Model) -> float | None:
        """VIS against NIR, all pairs."""
        if self.held_out is None:
            return None
        eyes, pairs = self._validation
        matcher = self.matcher(model)
        probes, references = (list(map(matcher.encode, side)) for side in zip(*pairs, strict=True))
        scores, same = Probes(matcher, probes).scores(matcher.enrol(references)), eyes[:, None] == eyes
        return Curve.of(scores[same], scores[~same]).eer()

    def picture(self, networks: Networks, device: torch.device) -> np.ndarray:
        """Always of a simulated eye, since logs are shared more freely than irises may be."""
        (pair,) = SimulatedPairs(held_out=True).batch(0, 0, 1, slice(None))[1]
        rows = self.rows_to_show(networks, pair, device)
        widest = max(row.shape[2:] for row in rows)
        return np.vstack([(nn.functional.interpolate(row.float(), widest)[0, 0].cpu().numpy() + 1) / 2 for row in rows])

    @cached_property
    def _perception(self) -> Perception:
        with torch.random.fork_rng(devices=[]):
            return Perception(self.vgg)

    @cached_property
    def _validation(self) -> tuple[np.ndarray, list[tuple[Strip, Strip]]]:
        assert self.held_out is not None
        eyes, pairs = self.held_out.batch(0, 0, self.settings.validation_pairs, slice(None))
        return eyes, [self.as_seen(pair) for pair in pairs]


def as_tensor(planes: list[np.ndarray], device: torch.device) -> Tensor:
    return torch.from_numpy(np.stack(planes).astype(np.float32, copy=False))[:, None].to(device)
