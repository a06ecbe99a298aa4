"""The Gabor paper's two features, block energy and block phase, and how alike two strips are by each."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from irisray.eye.enhance import enhanced
from irisray.eye.strip import COLUMNS, Strip
from irisray.gabor.bank import make_bank
from irisray.gabor.responses import LATTICE, STEP, Planes, blocks_of
from irisray.gabor.settings import GaborSettings
from irisray.kernels import hamming

IN_SIGHT = 0.75  # A block counts if this much of it is.
LEAST_BLOCKS = 0.1  # Of all blocks: fewer are alike in energy by luck too easily, so the rest count as unlike.
NUMBERS_AT_ONCE = 4_000_000  # Of turned probes.


def region_of(strip: Strip, settings: GaborSettings) -> np.ndarray:
    """What is filtered: the enhanced strip, with NaN where the iris is hidden."""
    strip = strip if settings.roi else replace(strip, mask=np.ones_like(strip.mask))
    return np.where(strip.mask, enhanced(strip), np.nan)[: settings.rows].astype(np.float16)


class Regions:
    """Stacked `region_of`, ready for any number of banks."""

    def __init__(self, regions: np.ndarray) -> None:
        self._seen = ~np.isnan(regions)
        self._planes = Planes(np.where(self._seen, regions, 0))
        self._counted: dict[tuple[int, int], np.ndarray] = {}

    def features(self, settings: GaborSettings) -> "Features":
        block = settings.block
        if block not in self._counted:
            self._counted[block] = blocks_of(self._seen, block).mean(axis=(3, 4), dtype=np.float32) >= IN_SIGHT
        counted = self._counted[block].transpose(1, 0, 2)
        divide = self._planes.divided_after if settings.divide == "response" else self._planes.divided_before
        magnitudes, quadrants = [], []
        for one in make_bank(settings):
            magnitude, total = divide(one, block)
            magnitudes.append(magnitude.transpose(1, 0, 2))
            quadrants.append((np.ascontiguousarray(total).view(np.float32) > 0).transpose(1, 0, 2))
        coarse = counted[:, :: LATTICE[1] // STEP]
        energy = np.stack(magnitudes, axis=2) * coarse[:, :, None]
        bits = np.concatenate(quadrants, axis=2), np.tile(counted.repeat(2, axis=2), len(quadrants))
        return Features(energy, np.square(energy).sum(axis=2), np.packbits(np.stack(bits, axis=1), axis=3), block[1])


class Blocks(NamedTuple):
    """The features of the blocks that tile the ring. Each is (strips, turns, ...)."""

    energy: np.ndarray
    power: np.ndarray
    phase: np.ndarray


@dataclass(frozen=True)
class Features:
    """For a block at every position round the ring, so that they can be turned."""

    energy: np.ndarray  # (strips, positions, filters, rows of blocks), zero where a block doesn't count.
    power: np.ndarray  # Its squares, summed over the filters.
    phase: np.ndarray  # (strips, 2, positions, bytes): two bits for each filter and row, and then their mask.
    spacing: int  # The columns from one block to the next.

    def turned(self, reach: int, strips: slice = slice(None)) -> Blocks:
        """After each turn within `reach` columns."""
        places = hamming.places(COLUMNS // LATTICE[1], self.spacing // LATTICE[1], reach // LATTICE[1])
        energy, power = (one[strips].take(places, axis=1) for one in (self.energy, self.power))
        phase = hamming.turned(self.phase[strips], self.spacing // STEP, reach // STEP)
        return Blocks(energy.reshape(*energy.shape[:2], -1), power.reshape(*power.shape[:2], -1), phase)

    def scores(self, references: Blocks, reach: int) -> np.ndarray:
        """(strips, references, 2), from 0 to 1: one less the distance in energy and in phase, each at its best."""
        step = max(1, NUMBERS_AT_ONCE // (references.energy.shape[2] * (2 * reach // LATTICE[1] + 1)))
        parts = (self.turned(reach, slice(start, start + step)) for start in range(0, len(self.energy), step))
        return np.concatenate(
            [
                np.dstack([_energy_scores(part, references), hamming.agreement(part.phase, references.phase[:, 0])])
                for part in parts
            ]
        )


def _energy_scores(probes: Blocks, references: Blocks) -> np.ndarray:
    """Over the blocks that both show, each vector has unit length. Two such are at most the root of 2 apart."""

    def products(own: np.ndarray, other: np.ndarray) -> np.ndarray:
        return np.asarray(own.reshape(-1, own.shape[2]) @ other[:, 0].T)

    seen, seen_too = np.sign(probes.power), np.sign(references.power)
    lengths = np.sqrt(products(probes.power, seen_too) * products(seen, references.power))
    cosines = products(probes.energy, references.energy) / np.maximum(lengths, 1e-20)
    cosines *= np.minimum(products(seen, seen_too) / (LEAST_BLOCKS * seen.shape[2]), 1)
    best = cosines.reshape(*probes.energy.shape[:2], -1).max(axis=1)
    return np.asarray(1 - np.sqrt(1 - best.clip(max=1)))
