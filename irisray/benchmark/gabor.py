"""Time one evaluation of the swarm beside a `cv2.filter2D` call for each filter and a loop over pairs."""

import math
import time
from collections.abc import Iterator

import cv2
import numpy as np

from irisray.benchmark.timing import Timing, median_ms
from irisray.eye.strip import COLUMNS
from irisray.gabor.bank import make_bank
from irisray.gabor.features import IN_SIGHT, region_of
from irisray.gabor.responses import LATTICE, STEP
from irisray.gabor.settings import GaborSettings
from irisray.matching.freedom import Freedom
from irisray.metrics import separation
from irisray.training.gabor import Fitness
from irisray.training.shots import Shots

IMAGES = 64
TARGET = 10
BANKS = [(48, 2, 1, 1), (32, 1.5, 7, 1), (24, 2, 1, 8), (40, 1.4, 3, 3), (64, 2, 6, 4), (80, 1.3, 7, 8)]


def time_gabor() -> Iterator[Timing]:
    """Both begin from the enhanced strips, and the command line holds both to one thread."""
    shots = Shots.simulated("gabor", 1, IMAGES)
    fitness = Fitness(shots, GaborSettings())
    regions = [[region_of(one, GaborSettings()) for one in side] for side in (shots.probes, shots.references)]
    for bank in (GaborSettings(*numbers) for numbers in BANKS):
        ours, start = median_ms(fitness, [bank] * 3), time.perf_counter()
        plain = _plain_fitness(shots, regions[0], regions[1], bank)
        theirs, note = 1000 * (time.perf_counter() - start), f"Fitness {fitness(bank):.3f} and {plain:.3f}"
        case, peer = f"fitness with M {bank.scales} and N {bank.orientations}", "cv2.filter2D and a loop over pairs"
        yield Timing(case, ours, peer, theirs, theirs / ours, TARGET, 1, IMAGES, "simulated strips", note)


def _plain_fitness(shots: Shots, probes: list[np.ndarray], others: list[np.ndarray], settings: GaborSettings) -> float:
    turns = np.arange(-Freedom().reach(COLUMNS), Freedom().reach(COLUMNS) + 1, STEP)
    tiling, slow = np.arange(0, COLUMNS, settings.block[1]), turns % LATTICE[1] == 0
    references = [_blocks(region, settings, tiling[None]) for region in others]
    scores = np.empty((2, len(shots.probes), len(references)))
    for row, region in enumerate(probes):
        energy, bits, seen = _blocks(region, settings, (tiling - turns[:, None]) % COLUMNS)
        energy = energy[slow]
        for column, (energy_too, bits_too, seen_too) in enumerate(references):
            both = seen & seen_too
            own, other = ((one * both[slow]).reshape(len(energy), -1) for one in (energy, energy_too))
            cosines = np.vecdot(own, other) / np.sqrt(np.vecdot(own, own) * np.vecdot(other, other))
            differing = [np.count_nonzero(one) for one in (bits ^ bits_too) & both]
            distances = differing / (both.sum(axis=(1, 2)) * bits.shape[1])
            scores[:, row, column] = 1 - math.sqrt(1 - cosines.max()), 1 - distances.min()
    return float(np.mean([separation(one[shots.genuine], one[shots.impostor]) for one in scores]))


def _blocks(
    region: np.ndarray, settings: GaborSettings, starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Energy, phase bits and which blocks count, for the blocks that begin at (turns, columns) `starts`."""
    region, (rows, columns) = region.astype(np.float32), settings.block

    def sums(plane: np.ndarray, down: int = 1, along: int = 1) -> np.ndarray:
        bands = plane[::down].reshape(-1, rows // down, COLUMNS).sum(axis=1)
        return np.asarray(sum(np.roll(bands, -shift, axis=1) for shift in range(0, columns, along)))

    energy, bits = [], []
    for one in make_bank(settings):
        reach = math.ceil(3 * one.width)
        kernel = np.flip(one.kernel(min(reach, len(region) - 1), reach := min(reach, COLUMNS)))
        wrapped = cv2.copyMakeBorder(np.nan_to_num(region), 0, 0, reach, reach, cv2.BORDER_WRAP)
        real, imaginary = (
            cv2.filter2D(wrapped, -1, part.astype(np.float32), borderType=cv2.BORDER_CONSTANT)[:, reach:-reach]
            for part in (kernel.real, kernel.imag)
        )
        energy.append(sums(cv2.magnitude(real, imaginary), *LATTICE))
        bits += [sums(real) > 0, sums(imaginary) > 0]
    parts = (energy, bits, [sums(~np.isnan(region)) >= IN_SIGHT * rows * columns])
    first, second, third = (
        np.moveaxis(np.array(one)[..., starts], 2, 0).reshape(len(starts), len(one), -1) for one in parts
    )
    return first, second, third
