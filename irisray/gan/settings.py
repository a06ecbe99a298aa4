"""The sizes of a cpGAN, apart from its networks so that reading a model doesn't import torch."""

from dataclasses import dataclass

from irisray.errors import SettingsError

POSITIONS = 128  # Round the ring, in an encoder's output: 2.8 degrees each.


@dataclass(frozen=True)
class NetworkSettings:
    """An embedding is `channels` numbers at every `stride`-th position."""

    width: int = 16
    channels: int = 32
    stride: int = 4

    def __post_init__(self) -> None:
        if self.width < 1 or self.channels < 4 or self.channels % 4 or self.stride < 1 or POSITIONS % self.stride:
            raise SettingsError(f"width must be positive, channels a multiple of 4, and stride divide {POSITIONS}")

    @property
    def dimensions(self) -> int:
        return self.channels * POSITIONS // self.stride
