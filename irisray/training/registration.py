"""Line one strip up with its mate, pixel for pixel, as a loss between pictures needs."""

from dataclasses import replace

import cv2
import numpy as np

from irisray.eye.geometry import sample
from irisray.eye.strip import COLUMNS, ROWS, Strip, from_blocks
from irisray.eye.texture import SHAPE, TextureSettings, texture_of
from irisray.kernels import elastic
from irisray.kernels.elastic import SLACK
from irisray.matching.freedom import Freedom

PATCHES = (4, 16)
SHARPNESS = 40  # How much a patch favours its best offset. Where no offset is better, it stays put.


def registered(strip: Strip, onto: Strip) -> Strip:
    """Turned as a whole, and then warped smoothly by the offsets that its patches prefer."""
    moving, fixed = (np.tanh(texture_of(one, TextureSettings())) for one in (strip, onto))
    reach = Freedom().reach(elastic.COLUMNS)
    turn = elastic.compare(elastic.shift_table(np.rint(moving), reach), reach, elastic.pack(np.rint(fixed))[None])[
        1
    ].item()
    padded = np.pad(np.roll(moving, turn, axis=1), ((SLACK, SLACK), (0, 0)))
    padded = cv2.copyMakeBorder(padded, 0, 0, SLACK, SLACK, cv2.BORDER_WRAP)
    products = np.lib.stride_tricks.sliding_window_view(padded, SHAPE) * fixed
    fits = products.reshape(-1, PATCHES[0], SHAPE[0] // PATCHES[0], PATCHES[1], SHAPE[1] // PATCHES[1]).mean(
        axis=(2, 4)
    )
    fits = 2 * fits + np.roll(fits, 1, axis=2) + np.roll(fits, -1, axis=2)
    weights = np.exp(SHARPNESS / 2 * (fits - fits.max(axis=0)))
    offsets = np.indices((2 * SLACK + 1,) * 2, np.float32).reshape(2, -1) - SLACK
    down, right = (from_blocks(plane) for plane in np.tensordot(offsets, weights / weights.sum(axis=0), 1))
    rows, columns = np.indices((ROWS, COLUMNS), np.float32)
    points = (columns + 2 * (right - turn), (rows + 2 * down).clip(0, ROWS - 1))
    pixels, mask = (sample(plane, points, cv2.BORDER_WRAP) for plane in (strip.pixels, strip.mask.astype(np.float32)))
    return replace(strip, pixels=pixels, mask=mask > 0.99)
