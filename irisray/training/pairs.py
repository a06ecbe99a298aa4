"""Batches of VIS and NIR strips of the same eyes.

A batch depends only on its step, so resuming needs no state, and each worker makes or reads only its own share.
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Protocol

import numpy as np
import safetensors.numpy

from irisray.data.simulator import RESERVED_SEED, make_eye, take_strip
from irisray.eye.photo import SPECTRA
from irisray.eye.strip import Strip
from irisray.locations import Location, write

Shot = tuple[Strip, str | None]  # With its capture.
EYES_IN_MEMORY = 256


class Pair(NamedTuple):
    vis: Strip
    nir: Strip
    at_once: bool = False  # Taken at one instant, and so already aligned.


class Pairs(Protocol):
    def batch(self, seed: int, step: int, size: int, share: slice) -> tuple[np.ndarray, list[Pair]]:
        """A number for the eye of each of `size` pairs, and the pairs in `share`."""


@dataclass(frozen=True)
class SimulatedPairs:
    """An endless supply of new people, none of whom `irisray simulate` can produce."""

    held_out: bool = False

    def batch(self, seed: int, step: int, size: int, share: slice) -> tuple[np.ndarray, list[Pair]]:
        people = np.arange(step * size, (step + 1) * size)
        seed = 2 * RESERVED_SEED if self.held_out else RESERVED_SEED + 1 + seed
        eyes = (make_eye(seed, person, person % 2) for person in people[share].tolist())
        return people, [Pair(take_strip(eye, "vis", 0), take_strip(eye, "nir", 0)) for eye in eyes]


@dataclass(frozen=True)
class StoredPairs:
    """Eyes that were photographed in both spectra, in a file each. With too few for a batch, some come again."""

    files: Sequence[Location]
    prefer_at_once: bool = False

    def batch(self, seed: int, step: int, size: int, share: slice) -> tuple[np.ndarray, list[Pair]]:
        rng = np.random.default_rng([seed, step])
        eyes = np.resize(rng.choice(len(self.files), min(size, len(self.files)), replace=False), size)
        return eyes, [self._pair(eye, luck) for eye, luck in zip(eyes[share], rng.random(size)[share], strict=True)]

    def _pair(self, eye: int, luck: float) -> Pair:
        vis, nir = ([shot for shot in _read_eye(self.files[eye]) if shot[0].spectrum == one] for one in ("vis", "nir"))
        pairs = [Pair(first, second, when is not None and when == then) for first, when in vis for second, then in nir]
        pairs = [pair for pair in pairs if pair.at_once and self.prefer_at_once] or pairs
        return pairs[int(luck * len(pairs))]


def store_eye(file: Location, shots: Iterable[Shot]) -> bool:
    """Only if it has both spectra."""
    strips, captures = zip(*shots, strict=True)
    if len({strip.spectrum for strip in strips}) < len(SPECTRA):
        return False
    about = json.dumps([[strip.spectrum for strip in strips], captures]).encode()
    arrays = {
        "pixels": np.stack([strip.pixels for strip in strips]).astype(np.float16),
        "masks": np.stack([strip.mask for strip in strips]),
        "about": np.frombuffer(about, np.uint8),
    }
    write(file, safetensors.numpy.save(arrays))
    return True


@lru_cache(EYES_IN_MEMORY)
def _read_eye(file: Location) -> list[Shot]:
    arrays = safetensors.numpy.load(file.read_bytes())
    spectra, captures = json.loads(arrays["about"].tobytes())
    return list(zip(map(Strip, arrays["pixels"].astype(np.float32), arrays["masks"], spectra), captures, strict=True))
