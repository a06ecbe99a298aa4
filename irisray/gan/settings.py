"""The GANs' sizes and scenarios, apart from their networks so that reading a model doesn't import torch."""

from dataclasses import dataclass
from typing import NamedTuple

from irisray.errors import SettingsError
from irisray.eye.photo import Spectrum

POSITIONS = 128  # Round the ring, in the narrow encoder's output: 2.8 degrees each.
SLOPE = 0.35  # Of the paper's discriminators' leaky ReLUs.
BACKBONES = ("narrow", "resnet18")


class Domain(NamedTuple):
    spectrum: Spectrum
    low: bool = False  # 32x256 in place of 64x512.


# A generator leads from each domain to the next.
SCENARIOS = {
    "1": (Domain("nir"), Domain("vis")),
    "2a": (Domain("nir", low=True), Domain("vis")),
    "2b": (Domain("nir", low=True), Domain("vis", low=True), Domain("vis")),
    "3": (Domain("vis"), Domain("nir")),
}


def check_scenario(scenario: str) -> None:
    if scenario not in SCENARIOS:
        raise SettingsError(f"unknown scenario {scenario!r}: choose from {', '.join(SCENARIOS)}")


@dataclass(frozen=True)
class NetworkSettings:
    """A cpGAN's. An embedding is `channels` numbers at every `stride`-th position, or just once if `pooled`."""

    backbone: str = "narrow"
    width: int = 16
    channels: int = 32
    stride: int = 4
    pooled: bool = False

    def __post_init__(self) -> None:
        if self.width < 1 or self.channels < 4 or self.channels % 4 or self.stride < 1 or POSITIONS % self.stride:
            raise SettingsError(f"width must be positive, channels a multiple of 4, and stride divide {POSITIONS}")
        if self.backbone not in BACKBONES or (self.backbone == "resnet18" and not self.pooled):
            raise SettingsError(f"backbone must be {' or '.join(BACKBONES)}, and resnet18 is always pooled")

    @property
    def dimensions(self) -> int:
        return self.channels if self.pooled else self.channels * POSITIONS // self.stride


@dataclass(frozen=True)
class TranslatorSettings:
    """A cGAN generator's. `kernel` is the side of its first and last convolutions."""

    width: int = 16
    blocks: int = 3
    kernel: int = 5

    def __post_init__(self) -> None:
        if self.width < 1 or self.blocks < 1 or self.kernel < 1 or self.kernel % 2 == 0:
            raise SettingsError("a translator's width and blocks must be positive, and its kernel odd")
