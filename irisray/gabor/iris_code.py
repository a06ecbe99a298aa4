"""An iris code in the manner of OSIRIS: the signs of three complex Gabor filters at 256 points, 1,536 bits in all."""

import cv2
import numpy as np

from irisray.eye.strip import COLUMNS, ROWS

HEIGHT, WIDTHS = 9, (15, 27, 51)  # Of the filters. Each spans about one and a half waves along the ring.
POINT_ROWS = np.arange(1, 5) * ROWS // 6
POINT_COLUMNS = np.arange(0, COLUMNS, 8)
LEAST_SHARED = 96  # Fewer bits than this agree by luck too easily, so the rest count as coin tosses.


def _filters(width: int) -> list[np.ndarray]:
    across, along = np.ogrid[-(HEIGHT // 2) : HEIGHT // 2 + 1, -(width // 2) : width // 2 + 1]
    envelope = np.exp(-0.5 * ((4 * across / HEIGHT) ** 2 + (5 * along / width) ** 2))
    waves = (wave(3 * np.pi * along / width) for wave in (np.cos, np.sin))
    return [(envelope * (wave - (envelope * wave).sum() / envelope.sum())).astype(np.float32) for wave in waves]


FILTERS = [one for width in WIDTHS for one in _filters(width)]


def iris_code(plane: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """(filter, row of points, column) signs at every column, so that it can be turned, and zero where masked."""
    margin = max(WIDTHS) // 2
    wrapped = cv2.copyMakeBorder(plane, 0, 0, margin, margin, cv2.BORDER_WRAP)
    responses = np.stack([cv2.filter2D(wrapped, -1, one)[POINT_ROWS, margin:-margin] for one in FILTERS])
    return np.asarray(np.sign(responses) * mask[POINT_ROWS], np.int8)


def at_points(codes: np.ndarray, turns: np.ndarray) -> np.ndarray:
    """The 1,536 bits after each turn, in columns: (..., turns, bits)."""
    bits = codes[..., (POINT_COLUMNS - turns[:, None]) % COLUMNS]
    return np.moveaxis(bits, -2, -4).reshape(*codes.shape[:-3], len(turns), -1).astype(np.float32)


def agreement(probes: np.ndarray, references: np.ndarray) -> np.ndarray:
    """One less the Hamming distance over the bits that both show, for each pair of rows."""
    shared = np.abs(probes) @ np.abs(references).T
    return np.asarray(0.5 + 0.5 * (probes @ references.T) / np.maximum(shared, LEAST_SHARED))
