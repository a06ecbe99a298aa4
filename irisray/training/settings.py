"""What `--config` can set for a run."""

import math
from dataclasses import dataclass, field

from irisray.data.protocols import find_resolution
from irisray.data.simulator import RESERVED_SEED
from irisray.errors import SettingsError
from irisray.matching.model import ModelSettings


@dataclass(frozen=True)
class LoopSettings:
    steps: int = 3000
    batch: int = 32  # For each worker in each step.
    seed: int = 0
    learning_rate: float = 0.003
    checkpoint_every: int = 250

    def __post_init__(self) -> None:
        self._check_counts(steps=1, batch=2, checkpoint_every=1, seed=0)
        if not self.learning_rate > 0:
            raise SettingsError(f"learning_rate must be positive, not {self.learning_rate}")

    def _check_counts(self, **smallest: int) -> None:
        for name, least in smallest.items():
            if not least <= getattr(self, name) < RESERVED_SEED - 1:
                raise SettingsError(f"{name} must be from {least} to {RESERVED_SEED - 2}, not {getattr(self, name)}")


@dataclass(frozen=True)
class CpganSettings(LoopSettings):
    rebuilt: int = 2  # How many eyes of a batch also go through the decoders and discriminators.
    margin: float = math.sqrt(2)  # The distance between unrelated unit vectors.
    impostor_weight: float = 500.0  # Unrelated vectors are seldom far inside the margin, so they need a large weight.
    adversarial_weight: float = 0.003
    reconstruction_weight: float = 0.03
    clutter: float = 1.2  # Up to this much of another eye's texture is added to VIS, as pigment and reflections are.
    resolution: str = "hr-hr"  # Of VIS and then NIR.
    model: ModelSettings = field(default_factory=ModelSettings)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_counts(rebuilt=1)
        find_resolution(self.resolution)


@dataclass(frozen=True)
class SegmenterSettings(LoopSettings):
    steps: int = 6000
    batch: int = 12
    learning_rate: float = 0.02
    real_share: float = 0.5  # Of the examples, where there are photos.

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.real_share <= 1:
            raise SettingsError(f"real_share must be above 0 and at most 1, not {self.real_share}")
