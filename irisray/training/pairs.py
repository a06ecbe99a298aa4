"""Batches of VIS and NIR textures of the same eyes. A batch depends only on its number, so resuming needs no state."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from irisray.data.protocols import find_resolution
from irisray.data.simulator import RESERVED_SEED, make_eye, take_strip
from irisray.errors import TrainingError
from irisray.eye.strip import Strip, at_low_resolution
from irisray.eye.texture import TextureSettings, texture_of
from irisray.kernels.elastic import unpack
from irisray.matching.model import Model
from irisray.matching.templates import TurnedCode, make_code


class Pairs(Protocol):
    def batch(self, seed: int, number: int, size: int) -> np.ndarray:
        """Up to `size` different eyes: (eye, VIS then NIR, 32, 256)."""


@dataclass(frozen=True)
class Textures:
    """Makes the networks' inputs, at one of the resolution settings."""

    settings: TextureSettings
    resolution: str

    def of(self, strip: Strip) -> np.ndarray:
        low = find_resolution(self.resolution)[strip.spectrum == "nir"]
        return texture_of(at_low_resolution(strip) if low else strip, self.settings)


@dataclass(frozen=True)
class SimulatedPairs:
    """An endless supply of new people, none of whom `irisray simulate` can produce."""

    textures: Textures

    def batch(self, seed: int, number: int, size: int) -> np.ndarray:
        eyes = (make_eye(RESERVED_SEED + 1 + seed, number * size + index, index % 2) for index in range(size))
        return np.array([[self.textures.of(take_strip(eye, s, 0)) for s in ("vis", "nir")] for eye in eyes])


class PhotoPairs:
    """Eyes that were photographed in both spectra, held in memory at 16 KB an image."""

    def __init__(self, strips: Iterable[tuple[tuple[str, str], Strip]], aligner: Model, maker: Textures) -> None:
        """`strips` come with their subject and eye. Each is turned to line up with its eye's first."""
        firsts: dict[tuple[str, str], np.ndarray] = {}
        textures: dict[tuple[str, str], dict[str, list[np.ndarray]]] = defaultdict(lambda: {"vis": [], "nir": []})
        for label, strip in strips:
            code = make_code(strip, aligner.settings)
            turn = TurnedCode(unpack(code)).turn_to(firsts.setdefault(label, code))
            texture = np.roll(maker.of(strip), turn, axis=1)
            textures[label][strip.spectrum].append(texture.astype(np.float16))
        paired = {label: both for label, both in textures.items() if all(both.values())}
        if len(paired) < 2:
            raise TrainingError(f"training needs at least 2 eyes with both NIR and VIS images, and found {len(paired)}")
        self.subjects = sorted({subject for subject, _ in paired})
        self._eyes = list(paired.values())

    def batch(self, seed: int, number: int, size: int) -> np.ndarray:
        rng = np.random.default_rng([seed, number])
        eyes = (self._eyes[index] for index in rng.permutation(len(self._eyes))[:size])
        return np.array([[shots[rng.integers(len(shots))] for shots in eye.values()] for eye in eyes], np.float32)
