"""How a probe may differ from its mate."""

import math
from dataclasses import dataclass, replace

import numpy as np

from irisray import defaults
from irisray.errors import SettingsError
from irisray.eye.strip import COLUMNS, Strip


@dataclass(frozen=True)
class Freedom:
    """A turn, in degrees each way, and perhaps a mirror image."""

    max_rotation: float = defaults.ROTATION
    mirror: bool = False

    def __post_init__(self) -> None:
        if not defaults.ROTATION <= self.max_rotation <= 180:
            raise SettingsError(
                f"max_rotation must be from {defaults.ROTATION:g} to 180 degrees, not {self.max_rotation}"
            )

    def reach(self, places: int) -> int:
        """The turn, on a ring of so many places. It is rounded up to two of a strip's columns."""
        return 2 * math.ceil(self.max_rotation / 360 * COLUMNS / 2) * places // COLUMNS

    def views(self, strip: Strip) -> list[Strip]:
        """A mirror swaps left and right, which takes each angle to 180 degrees less it."""
        if not self.mirror:
            return [strip]
        pixels, mask = (np.roll(plane[:, ::-1], COLUMNS // 2 + 1, axis=1) for plane in (strip.pixels, strip.mask))
        return [strip, replace(strip, pixels=pixels, mask=mask)]
