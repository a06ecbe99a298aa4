"""What `--config` can set for a cpGAN run."""

import math
from dataclasses import dataclass, field

from irisray.data.protocols import find_resolution
from irisray.data.simulator import RESERVED_SEED
from irisray.errors import SettingsError
from irisray.matching.model import ModelSettings


@dataclass(frozen=True)
class TrainingSettings:
    """The defaults, on two workers, made the shipped model."""

    steps: int = 3000
    batch: int = 32  # Eyes for each worker in each step.
    rebuilt: int = 2  # How many of them also go through the decoders and discriminators.
    seed: int = 0
    learning_rate: float = 0.003
    margin: float = math.sqrt(2)  # The distance between unrelated unit vectors.
    impostor_weight: float = 500.0  # Unrelated vectors are seldom far inside the margin, so they need a large weight.
    adversarial_weight: float = 0.003
    reconstruction_weight: float = 0.03
    clutter: float = 1.2  # Up to this much of another eye's texture is added to VIS, as pigment and reflections are.
    resolution: str = "hr-hr"  # Of VIS and then NIR.
    checkpoint_every: int = 250
    model: ModelSettings = field(default_factory=ModelSettings)

    def __post_init__(self) -> None:
        for name, least in (("steps", 1), ("batch", 2), ("rebuilt", 1), ("checkpoint_every", 1), ("seed", 0)):
            if not least <= getattr(self, name) < RESERVED_SEED - 1:
                raise SettingsError(f"{name} must be from {least} to {RESERVED_SEED - 2}, not {getattr(self, name)}")
        find_resolution(self.resolution)
        if not self.learning_rate > 0:
            raise SettingsError(f"learning_rate must be positive, not {self.learning_rate}")
