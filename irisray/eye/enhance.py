"""The GAN paper's enhancement step, which it pictures but doesn't define."""

import cv2
import numpy as np

from irisray.eye.strip import COLUMNS, ROWS, Strip, from_blocks

BLOCK = 16
LEVELS = 8192


def enhanced(strip: Strip) -> np.ndarray:
    """The strip less its background, with its histogram equalised from -1 to 1, and zero where it is masked.

    The background is each 16x16 block's mean, enlarged smoothly.
    """
    mask = strip.mask.astype(np.float32)
    sums, counts = (_block_means(plane) for plane in (strip.pixels * mask, mask))
    seen = (strip.pixels - sums / np.maximum(counts, 1e-6))[strip.mask]
    levels = ((seen + 255) * np.float32(LEVELS / 511)).astype(np.intp)
    histogram = np.bincount(levels)
    plane = np.zeros_like(mask)
    plane[strip.mask] = ((2 * np.cumsum(histogram) - histogram) / max(len(seen), 1) - 1)[levels]
    return plane


def _block_means(plane: np.ndarray) -> np.ndarray:
    return from_blocks(cv2.resize(plane, (COLUMNS // BLOCK, ROWS // BLOCK), interpolation=cv2.INTER_AREA))
