"""The cosine between embeddings whose parts may each turn a little more or less than the whole.

As in the elastic comparison, a part's product at each turn is pooled with half of its two neighbours'. At each rotation
it then takes its own, or most of that at the next turn either way. Where no part prefers another, this is the cosine.
"""

from typing import Any

import numba
import numpy as np

from irisray.kernels.lanes import WORDS, add_floats, load, repeated, store

SLIPPED = np.float32(0.8)  # What a part keeps of its product when it turns on its own.
BLOCK = 512  # Embeddings whose products stay in the cache.
GROUP = 4  # Signs that are looked up together.
CORNERS = (2 * (np.arange(2**GROUP)[:, None] >> np.arange(GROUP) & 1) - 1).astype(np.float32)  # Each way they can fall.
LANES = 2 * WORDS  # Turns that are added at a time.


def compare(probe: np.ndarray, embeddings: np.ndarray, parts: int) -> np.ndarray:
    """Each part's share of each score, as (parts, embeddings), for a probe's (turns, dimensions).

    Both hold whole numbers, so the products are exact and no score depends on its batch.
    """
    own = np.ascontiguousarray(probe.reshape(len(probe), parts, -1).swapaxes(0, 1))
    shares = np.empty((parts, len(embeddings)), np.float32)
    for start in range(0, len(embeddings), BLOCK):
        others = embeddings[start : start + BLOCK].astype(np.float32).reshape(-1, parts, own.shape[2])
        shares[:, start : start + BLOCK] = _at_best_rotation(own @ others.transpose(1, 2, 0))
    return shares


def sign_table(probe: np.ndarray) -> np.ndarray:
    """A probe's products with each group's corners, at each turn: (sets of turns, groups, corners, LANES)."""
    groups = np.pad(probe, ((0, -len(probe) % LANES), (0, 0))).reshape(-1, LANES, probe.shape[1] // GROUP, GROUP)
    return np.ascontiguousarray(CORNERS @ groups.transpose(0, 2, 3, 1))


def compare_signs(table: np.ndarray, turns: int, signs: np.ndarray, parts: int) -> np.ndarray:
    """The scores that `compare` would give to embeddings of -1 and 1, from those as bits, lowest first."""
    if signs.shape[1] != (table.shape[1] + 1) // 2 or turns > LANES * len(table):
        raise ValueError(f"can't compare a table shaped {table.shape} with signs shaped {signs.shape}")
    return _compare_signs(table.reshape(len(table), -1, LANES).view(np.uint64), turns, signs, parts)


@numba.njit(cache=True, nogil=True)
def _compare_signs(tables: np.ndarray, turns: int, signs: np.ndarray, parts: int) -> np.ndarray:
    scores, groups = np.zeros(len(signs), np.float32), tables.shape[1] // len(CORNERS) // parts
    sums = np.empty((BLOCK // 4, LANES), np.float32)
    rows = sums.view(np.uint64)
    for start in range(0, len(signs), len(sums)):
        some = signs[start : start + len(sums)]
        products = np.empty((parts, turns, len(some)), np.float32)
        for part in range(parts):
            for first in range(0, turns, LANES):
                table = tables[first // LANES]
                for one in range(len(some)):
                    store(rows, one, _looked_up(table, some[one], part * groups, (part + 1) * groups))
                for turn in range(first, min(first + LANES, turns)):
                    for one in range(len(some)):
                        products[part, turn, one] = sums[one, turn - first]
        for shares in _at_best_rotation(products):
            scores[start : start + len(some)] += shares
    return scores


@numba.njit(inline="always")
def _looked_up(table: np.ndarray, signs: np.ndarray, first: int, end: int) -> Any:
    total = repeated(0)
    for group in range(first, end):
        total = add_floats(total, load(table, 16 * group + (signs[np.uint64(group >> 1)] >> 4 * (group & 1) & 15)))
    return total


@numba.njit(cache=True, nogil=True)
def _at_best_rotation(products: np.ndarray) -> np.ndarray:
    parts, turns, count = products.shape
    pooled = np.full((turns + 2, count), -np.inf, np.float32)  # No part slips past the first turn or the last.
    taken, totals = np.empty_like(products), np.zeros((turns, count), np.float32)
    for part in range(parts):
        before, own, after = products[part - 1], products[part], products[(part + 1) % parts]
        for turn in range(turns):
            for one in range(count):
                total = own[turn, one] + own[turn, one] + before[turn, one] + after[turn, one]
                pooled[turn + 1, one] = total / np.float32(4)
        for turn in range(turns):
            for one in range(count):
                value = max(pooled[turn + 1, one], SLIPPED * max(pooled[turn, one], pooled[turn + 2, one]))
                taken[part, turn, one] = value
                totals[turn, one] += value
    shares = np.empty((parts, count), np.float32)
    for one in range(count):
        best = totals[:, one].argmax()
        for part in range(parts):
            shares[part, one] = taken[part, best, one]
    return shares
