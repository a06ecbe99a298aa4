"""An iris code in the manner of OSIRIS: the signs of three complex Gabor filters at 256 points, 1,536 bits in all."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from irisray.eye.strip import ROWS

HEIGHT, WIDTHS = 9, (15, 27, 51)  # Of the filters. Each spans about one and a half waves along the ring.
POINT_ROWS = np.arange(1, 5) * ROWS // 6
SPACING = 8  # The columns from one point to the next.


def _filters(width: int) -> list[np.ndarray]:
    across, along = np.ogrid[-(HEIGHT // 2) : HEIGHT // 2 + 1, -(width // 2) : width // 2 + 1]
    envelope = np.exp(-0.5 * ((4 * across / HEIGHT) ** 2 + (5 * along / width) ** 2))
    waves = (wave(3 * np.pi * along / width) for wave in (np.cos, np.sin))
    filters = (envelope * (wave - (envelope * wave).sum() / envelope.sum()) for wave in waves)
    return [np.pad(one, ((0, 0), ((max(WIDTHS) - width) // 2,) * 2)) for one in filters]


FILTERS = np.array([one for width in WIDTHS for one in _filters(width)], np.float32)


def iris_code(plane: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """(2, column, bytes): the signs at every column, so that it can be turned, and then their mask."""
    bands = plane[POINT_ROWS[:, None] + np.arange(HEIGHT) - HEIGHT // 2]
    wrapped = np.pad(bands, ((0, 0), (0, 0), (max(WIDTHS) // 2,) * 2), "wrap")
    responses = np.tensordot(sliding_window_view(wrapped, max(WIDTHS), axis=2), FILTERS, ((1, 3), (1, 2)))
    bits = np.stack(np.broadcast_arrays(responses > 0, mask[POINT_ROWS, :, None]))
    return np.packbits(bits.swapaxes(1, 2).reshape(2, plane.shape[1], -1), axis=2)
