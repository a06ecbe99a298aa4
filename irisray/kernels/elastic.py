"""The elastic masked comparison of ternary codes.

A code holds 32x256 values of -1, 0 (masked or weak) and +1, in 32 patches of 8x32. Tissue moves smoothly, so
a patch's correlation at each shift is pooled with half of its four neighbours' at that same shift. At each rotation,
each patch takes its best within SLACK pixels, less its own mean over the rotations. The score is the best rotation's
sum, over the square root of the overlap, so that strangers score alike however much iris they show.
"""

import numba
import numpy as np

from irisray.kernels.lanes import count
from irisray.parallel import shared_out

ROWS, COLUMNS = 32, 256
WORDS = ROWS * COLUMNS // 64  # A word holds 8 columns of 8 rows.
PATCH_WORDS = 4
SECTORS = COLUMNS // 8 // PATCH_WORDS
BANDS = ROWS // 8
BAND_WEIGHTS = (5, 4, 4, 3)  # From the pupil outwards, where the spectra share less and less.
POOLED = 4  # Brings pooled sums back to about the size of one patch's.
CODE_SHAPE = (2, WORDS)  # Which values are positive, and which aren't zero.
SLACK = 2
SPAN = 2 * SLACK + 1
OVERLAP_FLOOR = 800.0  # Added to the weighted overlap, so that a sliver of iris can't score well by luck.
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
    sums = np.zeros((BLOCK, BANDS + 2, SECTORS, probe.shape[2]), np.int16)  # The first and last bands stay empty.
    pooled = np.zeros((BANDS * SECTORS, probe.shape[2] + 2 * LANES), np.int16)
    risen = np.zeros((BANDS * SECTORS, -(-width // LANES) * LANES), np.int16)
    totals = np.empty((SECTORS, risen.shape[1]), np.int32)
    slid = np.zeros(risen.size, np.int16)
    overlaps = np.empty(BLOCK, np.int64)
    for start in range(0, len(codes), BLOCK):
        filled = min(BLOCK, len(codes) - start)
        overlaps[:] = 0
        for patch in range(BANDS * SECTORS):
            for index in range(filled):
                overlaps[index] += _correlate(probe, codes, start + index, patch, sums, index)
        for index in range(filled):
            _pool(sums, index, pooled)
            _best_nearby(pooled, width, risen, slid, totals)
            best, most = 0, -(2**31)
            for rotation in range(rotations):
                total = 0
                for sector in range(SECTORS):
                    total += totals[sector, rotation]
                if total > most:
                    best, most = rotation, total
            scale = POOLED * np.sqrt(overlaps[index] / (SPAN * width) + OVERLAP_FLOOR)
            for sector in range(SECTORS):
                own = totals[sector, :rotations]
                scores[start + index, sector] = (own[best] - own.sum() / rotations) / scale
            turns[start + index] = best - reach


@numba.njit(inline="always")
def _correlate(probe: np.ndarray, codes: np.ndarray, code: int, patch: int, sums: np.ndarray, index: int) -> int:
    """One patch's agreements less disagreements at every shift. Returns its weighted overlap over all shifts."""
    first, band, sector = patch * PATCH_WORDS, patch // SECTORS, patch % SECTORS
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
            sums[index, band + 1, sector, shift] = shared - 2 * differing
            overlap += shared
    else:
        sums[index, band + 1, sector] = 0
    return BAND_WEIGHTS[band] ** 2 * overlap


@numba.njit(inline="always")
def _pool(sums: np.ndarray, index: int, pooled: np.ndarray) -> None:
    """Twice each patch's weighted sums, and once each neighbour's."""
    for band in range(BANDS):
        inner, own, outer = BAND_WEIGHTS[band - 1], BAND_WEIGHTS[band], BAND_WEIGHTS[(band + 1) % BANDS]
        for sector in range(SECTORS):
            before, after = (sector + SECTORS - 1) % SECTORS, (sector + 1) % SECTORS
            for shift in range(sums.shape[3]):
                along = sums[index, band + 1, before, shift] + sums[index, band + 1, after, shift]
                along += 2 * sums[index, band + 1, sector, shift]
                across = inner * sums[index, band, sector, shift] + outer * sums[index, band + 2, sector, shift]
                pooled[band * SECTORS + sector, shift] = own * along + across


@numba.njit(inline="always")
def _best_nearby(pooled: np.ndarray, width: int, risen: np.ndarray, slid: np.ndarray, totals: np.ndarray) -> None:
    """At each rotation, each sector's total of its patches' best sums. Loops run into padding, to fill vectors."""
    step = np.uint64(width)  # Unsigned indexes spare the check for negative ones, which stops vectorisation.
    for patch in range(len(risen)):
        for turn in range(np.uint64(risen.shape[1])):
            best = pooled[patch, turn]
            for rise in range(1, SPAN):
                best = max(best, pooled[patch, np.uint64(turn) + np.uint64(rise) * step])
            risen[patch, turn] = best
    flat, summed = risen.reshape(-1), totals.reshape(-1)
    for place in range(len(flat) - 2 * SLACK):
        best = flat[place]
        for slide in range(1, SPAN):
            best = max(best, flat[place + slide])
        slid[place] = best
    step = np.uint64(len(summed))
    for place in range(step):
        total = 0
        for band in range(BANDS):
            total += slid[np.uint64(place) + np.uint64(band) * step]
        summed[place] = total
