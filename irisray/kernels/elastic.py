"""The elastic masked comparison of ternary codes.

A code holds 32x256 values of -1, 0 (masked or weak) and +1, in 32 patches of 8x32. At each rotation, each patch
takes its best correlation within SLACK pixels, less its own mean over the rotations. The score is the best
rotation's sum, over the square root of the overlap, so that strangers score alike however much iris they show.
"""

import numba
import numpy as np

from irisray.kernels.lanes import count
from irisray.parallel import shared_out

ROWS, COLUMNS = 32, 256
WORDS = ROWS * COLUMNS // 64  # A word holds 8 columns of 8 rows.
PATCH_WORDS = 4
SECTORS = COLUMNS // 8 // PATCH_WORDS
CODE_SHAPE = (2, WORDS)  # Which values are positive, and which aren't zero.
SLACK = 2
SPAN = 2 * SLACK + 1
OVERLAP_FLOOR = 50.0  # Added to the overlap, so that a sliver of iris can't score well by luck.
BLOCK = 32  # Codes that pass over one patch's table while it is in the first-level cache.
LANES = 16


def pack(values: np.ndarray) -> np.ndarray:
    """(..., 32, 256) values, by their signs, to (..., 2, 128) words."""
    return _bytes_of(values).reshape(*values.shape[:-2], 2, -1).view(np.uint64)


def unpack(code: np.ndarray) -> np.ndarray:
    """One code's 32x256 values."""
    bits = np.unpackbits(code.view(np.uint8).reshape(2, ROWS // 8, 1, COLUMNS), axis=2, bitorder="little")
    positive, present = bits.reshape(2, ROWS, COLUMNS).view(np.int8)
    return np.asarray(2 * positive - present)


def shift_table(values: np.ndarray, reach: int) -> np.ndarray:
    """A probe's words at every rise within SLACK and every turn within `reach` + SLACK columns: (2, 128, shifts)."""
    padded = np.pad(values, ((SLACK, SLACK), (0, 0)))
    risen = _bytes_of(np.stack([padded[rise : rise + ROWS] for rise in range(SPAN)]))
    turns = np.arange(-reach - SLACK, reach + SLACK + 1)
    turned = risen.take((np.arange(COLUMNS) - turns[:, None]) % COLUMNS, axis=3).view(np.uint64)
    # From (rise, plane, band, turn, word) to shifts last, which is the axis that the kernel vectorises.
    table = turned.transpose(1, 2, 4, 0, 3).reshape(*CODE_SHAPE, -1)
    return np.ascontiguousarray(np.pad(table, ((0, 0), (0, 0), (0, -table.shape[2] % LANES))))


def compare(probe: np.ndarray, reach: int, codes: np.ndarray, threads: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """Each sector's part of each code's score against a probe's `shift_table`, and the probe's turn in columns."""
    if codes.shape[1:] != CODE_SHAPE or probe.shape[2] < SPAN * (2 * reach + SPAN):
        raise ValueError(f"can't compare a table shaped {probe.shape} with codes shaped {codes.shape}")
    scores, turns = np.empty((len(codes), SECTORS), np.float32), np.empty(len(codes), np.int32)

    def run(some: slice) -> None:
        _compare(probe, reach, np.ascontiguousarray(codes[some]), scores[some], turns[some])

    shared_out(run, len(codes), threads, least=2 * BLOCK)
    return scores, turns


def _bytes_of(values: np.ndarray) -> np.ndarray:
    """(..., plane, band, column): a byte holds one column of a band of 8 rows."""
    bands = values.reshape(*values.shape[:-2], ROWS // 8, 8, COLUMNS)
    planes = np.stack([bands > 0, bands != 0], axis=-4).view(np.uint8)
    return np.einsum("...rc,r->...c", planes, 1 << np.arange(8, dtype=np.uint8))


@numba.njit(cache=True, nogil=True)
def _compare(probe: np.ndarray, reach: int, codes: np.ndarray, scores: np.ndarray, turns: np.ndarray) -> None:
    rotations = 2 * reach + 1
    width = rotations + 2 * SLACK
    sums = np.zeros(probe.shape[2] + LANES, np.int32)
    risen = np.zeros(-(-width // 8) * 8 + LANES, np.int32)
    totals = np.empty((BLOCK * SECTORS, -(-rotations // 8) * 8), np.int32)
    total = np.empty(totals.shape[1], np.int32)
    overlaps = np.empty(BLOCK, np.int64)
    for start in range(0, len(codes), BLOCK):
        filled = min(BLOCK, len(codes) - start)
        totals[:] = 0
        overlaps[:] = 0
        for first in range(0, WORDS, PATCH_WORDS):
            for index in range(filled):
                overlap = _correlate(probe, codes, start + index, first, sums)
                if overlap:
                    overlaps[index] += overlap
                    _add_best_nearby(sums, width, risen, totals, index * SECTORS + first // PATCH_WORDS % SECTORS)
        for index in range(filled):
            total[:] = 0
            for row in range(index * SECTORS, (index + 1) * SECTORS):
                for rotation in range(len(total)):
                    total[rotation] += totals[row, rotation]
            best = np.argmax(total[:rotations])
            scale = np.sqrt(overlaps[index] / (SPAN * width) + OVERLAP_FLOOR)
            for sector in range(SECTORS):
                own = totals[index * SECTORS + sector, :rotations]
                scores[start + index, sector] = (own[best] - own.sum() / rotations) / scale
            turns[start + index] = best - reach


@numba.njit(inline="always")
def _correlate(probe: np.ndarray, codes: np.ndarray, code: int, first: int, sums: np.ndarray) -> int:
    """One patch's agreements less disagreements at every shift. Returns its overlap, summed over the shifts."""
    signs = (codes[code, 0, first], codes[code, 0, first + 1], codes[code, 0, first + 2], codes[code, 0, first + 3])
    masks = (codes[code, 1, first], codes[code, 1, first + 1], codes[code, 1, first + 2], codes[code, 1, first + 3])
    overlap = 0
    if masks[0] | masks[1] | masks[2] | masks[3]:
        for shift in range(probe.shape[2]):
            shared = differing = 0
            for word in range(PATCH_WORDS):
                both = masks[word] & probe[1, first + word, shift]
                shared += count(both)
                differing += count(both & (signs[word] ^ probe[0, first + word, shift]))
            sums[shift] = shared - 2 * differing
            overlap += shared
    return overlap


@numba.njit(inline="always")
def _add_best_nearby(sums: np.ndarray, width: int, risen: np.ndarray, totals: np.ndarray, index: int) -> None:
    """Add to each rotation the patch's best sum within SLACK. Loops run into padding, to fill whole vectors."""
    step = np.uint64(width)  # Unsigned indexes spare the check for negative ones, which stops vectorisation.
    for turn in range(np.uint64(len(risen) - LANES)):
        best = sums[turn]
        for rise in range(1, SPAN):
            best = max(best, sums[np.uint64(turn) + np.uint64(rise) * step])
        risen[turn] = best
    for rotation in range(totals.shape[1]):
        best = risen[rotation]
        for slide in range(1, SPAN):
            best = max(best, risen[rotation + slide])
        totals[index, rotation] += best
