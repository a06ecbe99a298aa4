"""The rigid masked comparison of bits: a code is its signs, and then which of them count."""

import numba
import numpy as np

from irisray.kernels.devices import accelerator_for
from irisray.kernels.lanes import count
from irisray.kernels.sliced import BLOCK, MOST_BITS, SlicedCodes

LEAST_SHARED = 96  # Fewer bits than this agree by luck too easily, so the rest count as coin tosses.


def turned(rings: np.ndarray, spacing: int, reach: int) -> np.ndarray:
    """From (probes, 2, places, bytes) round a ring to the words of every `spacing`-th place, after each turn."""
    taken = np.ascontiguousarray(rings.take(places(rings.shape[2], spacing, reach), axis=2).swapaxes(1, 2))
    return taken.reshape(*taken.shape[:3], -1).view(np.uint64)


def places(size: int, spacing: int, reach: int) -> np.ndarray:
    """Every `spacing`-th place of a ring, after each turn of up to `reach` places: (turns, places)."""
    return (np.arange(0, size, spacing) - np.arange(-reach, reach + 1)[:, None]) % size


def agreement(probes: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """One less the Hamming distance at the best shift, for (probes, shifts, 2, words) and (codes, 2, words)."""
    if probes.shape[2:] != codes.shape[1:]:
        raise ValueError(f"can't compare probes shaped {probes.shape} with codes shaped {codes.shape}")
    if device := accelerator_for(len(codes)):
        from irisray.kernels.tensor import correlation

        scores = correlation(probes, codes, LEAST_SHARED, device)
    elif len(codes) >= BLOCK and 64 * codes.shape[2] <= MOST_BITS:
        scores = SlicedCodes(codes).correlation(probes, LEAST_SHARED)
    else:
        scores = np.empty((len(probes), len(codes)), np.float32)
        _correlation(np.ascontiguousarray(probes), np.ascontiguousarray(codes), scores)
    return 0.5 + 0.5 * scores


@numba.njit(cache=True, nogil=True)
def _correlation(probes: np.ndarray, codes: np.ndarray, scores: np.ndarray) -> None:
    for probe in range(len(probes)):
        for code in range(len(codes)):
            best = -1.0
            for shift in range(probes.shape[1]):
                shared = differing = 0
                for word in range(codes.shape[2]):
                    both = probes[probe, shift, 1, word] & codes[code, 1, word]
                    shared += count(both)
                    differing += count(both & (probes[probe, shift, 0, word] ^ codes[code, 0, word]))
                best = max(best, (shared - 2 * differing) / max(shared, LEAST_SHARED))
            scores[probe, code] = best
