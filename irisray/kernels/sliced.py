"""The rigid masked comparison over many codes, with no population count.

Codes are stored transposed: a row holds one bit of 512 codes, and says which of them show it with one sign. A probe
then only picks rows, and a tree of full adders sums them for all 512 at once. A masked bit costs nothing.
"""

from typing import Any

import numba
import numpy as np

from irisray.kernels.lanes import WORDS, count, load, prefetch, repeated, store
from irisray.parallel import shared_out

BLOCK = 64 * WORDS
GROUP = 32  # Rows that are added at a time.
AHEAD = 256  # Rows. Picks are too irregular for the CPU to foresee.
MOST_BITS = 65_472  # So that a sum fits 16 bits.


class SlicedCodes:
    def __init__(self, codes: np.ndarray) -> None:
        """From (codes, 2, words) of signs and masks."""
        self._size, self._words = len(codes), codes.shape[2]
        # Two rows for each bit, and then two of zeros, to fill a group with. A row must not straddle cache lines.
        shape = (-(-len(codes) // BLOCK), 128 * self._words + 2, WORDS)
        room = np.zeros(np.prod(shape) + WORDS, np.uint64)
        self._rows = room[-room.ctypes.data // 8 % WORDS :][: np.prod(shape)].reshape(shape)
        _slice(codes, self._rows)

    def correlation(self, probes: np.ndarray, least: int, threads: int = 1) -> np.ndarray:
        """Agreements less disagreements, over the shared bits or `least` if more, at each probe's best shift."""
        if probes.shape[2:] != (2, self._words) or 64 * self._words > MOST_BITS:
            raise ValueError(f"can't compare probes shaped {probes.shape} with codes of {self._words} words")
        best = np.empty((len(probes), len(self._rows), BLOCK), np.float32)
        for probe, own in zip(probes, best, strict=True):
            picks = _picks(np.ascontiguousarray(probe))
            shared_out(lambda some: _scan(self._rows[some], *picks, least, own[some]), len(own), threads, least=4)  # noqa: B023
        return best.reshape(len(probes), -1)[:, : self._size]


@numba.njit(cache=True, nogil=True)
def _slice(codes: np.ndarray, rows: np.ndarray) -> None:
    square = np.empty(64, np.uint64)
    for start in range(0, len(codes), 64):
        for word in range(codes.shape[2]):
            for sign in range(2):
                square[:] = 0
                for code in range(start, min(start + 64, len(codes))):
                    square[code - start] = codes[code, 1, word] & (
                        codes[code, 0, word] if sign else ~codes[code, 0, word]
                    )
                _transpose(square)
                for bit in range(64):
                    rows[start // BLOCK, 2 * (64 * word + bit) + sign, start % BLOCK // 64] = square[bit]


@numba.njit(inline="always")
def _transpose(square: np.ndarray) -> None:
    """64x64 bits, by swapping ever smaller corners."""
    side, low = np.uint64(32), np.uint64(0xFFFFFFFF)
    while side:
        for corner in range(0, 64, 2 * np.int64(side)):
            for row in range(np.uint64(corner), np.uint64(corner) + side):
                differing = ((square[row] >> side) ^ square[row + side]) & low
                square[row] ^= differing << side
                square[row + side] ^= differing
        side >>= np.uint64(1)
        low ^= low << side


@numba.njit(cache=True, nogil=True)
def _picks(probe: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each shift, the rows that agree with the probe, and how many they are."""
    picks = np.full((len(probe), 64 * probe.shape[2]), 128 * probe.shape[2], np.uint32)
    sizes = np.zeros(len(probe), np.int64)
    for shift in range(len(probe)):
        for word in range(probe.shape[2]):
            signs, left = probe[shift, 0, word], probe[shift, 1, word]
            while left:
                lowest = left & (~left + np.uint64(1))
                picks[shift, sizes[shift]] = 2 * (64 * word + count(lowest - np.uint64(1))) + (signs & lowest != 0)
                sizes[shift] += 1
                left ^= lowest
    return picks, sizes


@numba.njit(cache=True, nogil=True)
def _scan(blocks: np.ndarray, picks: np.ndarray, sizes: np.ndarray, least: int, best: np.ndarray) -> None:
    places = max(5, int(np.log2(sizes.max() + 0.5)) + 1)
    digits, sums = np.empty((2 * len(picks) * places, WORDS), np.uint64), np.empty((2 * 16, WORDS), np.uint64)
    counts, shuffled = sums.reshape(2, -1).view(np.uint16), np.empty(BLOCK, np.float32)
    for block in range(len(blocks)):
        digits[:], shuffled[:] = 0, -1
        # The shifts keep in step, so that the rows that they want are in the first-level cache.
        for start in range(0, sizes.max(), GROUP):
            _add_groups(blocks[block], picks, sizes, start, digits, places)
        for shift in range(len(picks)):
            for opposite in range(2):
                _as_numbers(digits, (2 * shift + opposite) * places, places, sums, 16 * opposite)
            _keep_best(counts[0], counts[1], np.float32(least), shuffled)
        for code in range(BLOCK):
            best[block, code] = shuffled[code % 16 * (BLOCK // 16) + code // 16]


@numba.njit(nogil=True, error_model="numpy")
def _keep_best(agreeing: np.ndarray, differing: np.ndarray, least: np.float32, best: np.ndarray) -> None:
    for code in range(len(best)):
        same, other = np.float32(agreeing[code]), np.float32(differing[code])
        ratio = (same - other) / (same + other if same + other > least else least)
        best[code] = ratio if ratio > best[code] else best[code]


@numba.njit(nogil=True)
def _add_groups(
    rows: np.ndarray, picks: np.ndarray, sizes: np.ndarray, start: int, digits: np.ndarray, places: int
) -> None:
    """Add a group of each shift's rows to its binary digits of agreement, and their neighbours to its disagreement."""
    flat = picks.reshape(-1)
    for counter in range(2 * len(picks)):
        if start >= sizes[counter // 2]:
            continue
        for row in range(8):
            prefetch(rows, picks[0, start] + AHEAD + 8 * counter + row)
        low, flip = counter * places, counter % 2
        ones, twos, fours = load(digits, low), load(digits, low + 1), load(digits, low + 2)
        at = np.uint64(counter // 2 * picks.shape[1] + start)
        held = carry = repeated(0)
        for _ in range(2):
            first, fours, twos, ones = _add_eight(rows, flat, flip, at, fours, twos, ones)
            second, fours, twos, ones = _add_eight(rows, flat, flip, at + np.uint64(8), fours, twos, ones)
            held, carry, at = carry, _add_into(digits, low + 3, first, second), at + np.uint64(16)
        for place in range(low + 4, low + places):
            held, carry = repeated(0), _add_into(digits, place, held, carry)
        store(digits, low, ones)
        store(digits, low + 1, twos)
        store(digits, low + 2, fours)


@numba.njit(inline="always")
def _add_into(digits: np.ndarray, place: int, first: Any, second: Any) -> Any:
    carry, digit = _full_adder(load(digits, place), first, second)
    store(digits, place, digit)
    return carry


@numba.njit(inline="always")
def _add_eight(rows: np.ndarray, picks: np.ndarray, flip: int, at: np.uint64, fours: Any, twos: Any, ones: Any) -> Any:
    first, twos, ones = _add_four(rows, picks, flip, at, twos, ones)
    second, twos, ones = _add_four(rows, picks, flip, at + np.uint64(4), twos, ones)
    carry, fours = _full_adder(fours, first, second)
    return carry, fours, twos, ones


@numba.njit(inline="always")
def _add_four(rows: np.ndarray, picks: np.ndarray, flip: int, at: np.uint64, twos: Any, ones: Any) -> Any:
    first, ones = _full_adder(ones, load(rows, picks[at] ^ flip), load(rows, picks[at + np.uint64(1)] ^ flip))
    second, ones = _full_adder(
        ones, load(rows, picks[at + np.uint64(2)] ^ flip), load(rows, picks[at + np.uint64(3)] ^ flip)
    )
    carry, twos = _full_adder(twos, first, second)
    return carry, twos, ones


@numba.njit(inline="always")
def _full_adder(total: Any, first: Any, second: Any) -> Any:
    odd = first ^ second
    return (first & second) | (total & odd), total ^ odd


@numba.njit(inline="always")
def _as_numbers(digits: np.ndarray, low: int, places: int, sums: np.ndarray, first: int) -> None:
    """From `first`, row b of `sums` gets the 16-bit numbers of codes b, b + 16 and so on."""
    lowest, one = repeated(0x0001000100010001), repeated(1)
    for bit in range(16):
        total, down = repeated(0), repeated(bit)
        for place in range(places - 1, -1, -1):
            total = (total << one) | ((load(digits, low + place) >> down) & lowest)
        store(sums, first + bit, total)
