"""Smooth random fields, the raw material of every simulated texture."""

from functools import lru_cache

import cv2
import numpy as np

from irisray.eye.strip import COLUMNS, ROWS


def field(
    rng: np.random.Generator, rows: float, columns: float, shape: tuple[int, int] = (ROWS, COLUMNS)
) -> np.ndarray:
    """Noise of about unit variance with `rows` by `columns` blobs, continuous from the last column to the first."""
    coarse = rng.standard_normal((int(rows), int(columns)), dtype=np.float32)
    # Four more columns, repeated from the start, give the interpolation its neighbours across the seam.
    scale = shape[1] / coarse.shape[1]
    wrapped = np.concatenate([coarse, coarse[:, :4]], axis=1)
    wide = cv2.resize(wrapped, None, fx=scale, fy=1, interpolation=cv2.INTER_CUBIC)
    return _stretcher(len(coarse), shape[0]) @ wide[:, int(2 * scale) : int(2 * scale) + shape[1]]


def ramp(values: np.ndarray, start: float, end: float) -> np.ndarray:
    """0 up to `start`, then rising to 1 at `end`, which may be the smaller of the two."""
    return ((values - start) * np.float32(1 / (end - start))).clip(0, 1)


def bump(values: np.ndarray, width: float) -> np.ndarray:
    """1 at zero, falling to 0 at `width` either side."""
    return np.square(1 - np.square(values * np.float32(1 / width)).clip(0, 1))


@lru_cache(64)
def _stretcher(rows: int, height: int) -> np.ndarray:
    """Cubic interpolation down the rows as a matrix, which is several times faster than resizing."""
    return cv2.resize(np.eye(rows, dtype=np.float32), (rows, height), interpolation=cv2.INTER_CUBIC)
