"""What `--config` can set for a run, and the presets that it starts from."""

import math
from dataclasses import dataclass, field
from typing import Any

from irisray.data.protocols import find_resolution
from irisray.data.simulator import RESERVED_SEED
from irisray.errors import SettingsError
from irisray.eye.strip import COLUMNS
from irisray.gan.settings import TranslatorSettings, check_scenario
from irisray.matching.model import ModelSettings
from irisray.settings import check_ranges

PRECISIONS = ("auto", "fp32", "bf16")


@dataclass(frozen=True)
class LoopSettings:
    steps: int = 3000
    batch: int = 32  # For each worker in each step.
    seed: int = 0
    learning_rate: float = 0.003
    decay: bool = True  # Warm the rate up, and then let it fall to zero.
    precision: str = "auto"
    frozen_norms: bool = False  # Batch norms keep their statistics.
    checkpoint_every: int = 250
    fresh: bool = False  # Begin from random weights, and take only the other parts from the first model.

    def __post_init__(self) -> None:
        self._check_counts(steps=1, batch=2, checkpoint_every=1, seed=0)
        if not self.learning_rate > 0:
            raise SettingsError(f"learning_rate must be positive, not {self.learning_rate}")
        if self.precision not in PRECISIONS:
            raise SettingsError(f"precision must be one of {', '.join(PRECISIONS)}, not {self.precision!r}")

    def _check_counts(self, **smallest: int) -> None:
        check_ranges(self, **{name: (least, RESERVED_SEED - 2) for name, least in smallest.items()})


@dataclass(frozen=True)
class SegmenterSettings(LoopSettings):
    steps: int = 6000
    batch: int = 12
    learning_rate: float = 0.02
    precision: str = "fp32"
    real_share: float = 0.5  # Of the examples, where there are photos.

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.real_share <= 1:
            raise SettingsError(f"real_share must be above 0 and at most 1, not {self.real_share}")


@dataclass(frozen=True)
class GanSettings(LoopSettings):
    betas: tuple[float, float] = (0.9, 0.99)  # The generators' Adam's.
    critic_rate: float = 0.1  # The discriminators' share of the learning rate.
    adversarial_weight: float = 0.003
    perceptual_weight: float = 0.0
    vgg: str = "timm/vgg16.tv_in1k"
    validation_share: float = 0.2  # Of the people.
    validation_pairs: int = 256

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_counts(validation_pairs=2)
        for name, value in vars(self).items():
            if name.endswith(("_weight", "_rate", "margin", "clutter")) and not 0 <= value < math.inf:
                raise SettingsError(f"{name} must be zero or more, not {value}")
        if not all(0 <= share < 1 for share in (*self.betas, self.validation_share)):
            raise SettingsError("betas and validation_share must be at least 0 and below 1")

    def some_of_batch(self, count: int) -> slice:
        """Evenly spread, so that the same eyes are picked however many workers share a step."""
        return slice(None, None, max(1, self.batch // count))


@dataclass(frozen=True)
class CpganSettings(GanSettings):
    rebuilt: int = 2  # How many eyes of a batch also go through the decoders and discriminators.
    margin: float = math.sqrt(2)  # The distance between unrelated unit vectors.
    impostor_weight: float = 500.0  # Unrelated vectors are seldom far inside the margin, so they need a large weight.
    reconstruction_weight: float = 0.03
    clutter: float = 1.2  # Up to this much unrelated texture is added to VIS, as pigment and reflections are.
    resolution: str = "hr-hr"  # Of VIS and then NIR.
    model: ModelSettings = field(default_factory=ModelSettings)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_counts(rebuilt=1)
        find_resolution(self.resolution)


@dataclass(frozen=True)
class CganSettings(GanSettings):
    scenario: str = "1"
    steps: int = 2500
    batch: int = 4
    columns: int = 128  # Of the sector of each strip that a step sees.
    perceived: int = 1  # How many sectors of a batch the perceptual loss sees.
    adversarial_weight: float = 1e-6
    perceptual_weight: float = 2e-3
    validation_pairs: int = 128
    critic_width: int = 4
    translator: TranslatorSettings = field(default_factory=TranslatorSettings)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_counts(critic_width=1, perceived=1)
        check_scenario(self.scenario)
        if self.columns not in range(32, COLUMNS + 1, 32):
            raise SettingsError(f"columns must be a multiple of 32, up to {COLUMNS}, not {self.columns}")


_PAPER = {
    "steps": 50_000,
    "batch": 16,
    "learning_rate": 2e-4,
    "decay": False,
    "betas": (0.5, 0.999),
    "critic_rate": 1.0,
    "validation_share": 0.0,
    "checkpoint_every": 1000,
}
PRESETS: dict[str, dict[str, dict[str, Any]]] = {
    "segmenter": {"default": {}},
    "fusion": {"default": {}, "paper": {"matchers": ["gabor-svr"]}},
    "gabor": {"default": {}, "paper": {"steps": 100, "restarts": 5}},
    "cgan": {
        "default": {},
        "paper": _PAPER
        | {
            "columns": COLUMNS,
            "perceived": 16,
            "critic_width": 64,
            "translator": {"width": 64, "blocks": 16, "kernel": 9},
        },
    },
    "cpgan": {
        "default": {},
        "pooled": {
            "impostor_weight": 20.0,
            "clutter": 0.0,
            "model": {"network": {"channels": 256, "pooled": True}},
        },
        "paper": _PAPER
        | {"rebuilt": 16, "margin": 1.0, "impostor_weight": 1.0, "clutter": 0.0}
        | {"adversarial_weight": 1.0, "perceptual_weight": 0.3, "reconstruction_weight": 0.3}
        | {"model": {"network": {"backbone": "resnet18", "width": 64, "channels": 512, "pooled": True}}},
    },
}


def find_preset(part: str, name: str) -> dict[str, Any]:
    if name not in PRESETS[part]:
        raise SettingsError(f"unknown preset {name!r} for {part}: choose from {', '.join(PRESETS[part])}")
    return PRESETS[part][name]
