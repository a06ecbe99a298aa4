"""Daugman's rubber sheet: the iris ring as a rectangle, with a mask."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from irisray.eye.geometry import Circle, Lid, Points, sample, turn
from irisray.eye.photo import Spectrum

ROWS, COLUMNS = 64, 512
LID_MARGINS = (0.15, 0.04)  # In iris radii, for the upper lid's lashes and the lower one's tear line.
REACH = {"nir": 0.96, "vis": 0.99}  # In iris radii. The limbus shows further out in NIR; this lines the spectra up.
ANGLES = turn(COLUMNS)
DEPTHS = ((np.arange(ROWS, dtype=np.float32) + 0.5) / ROWS)[:, None]


@dataclass(frozen=True)
class Strip:
    """Rows run from pupil to limbus and columns clockwise from the picture's right."""

    pixels: np.ndarray  # float32 grey levels from 0 to 255: the red channel of a colour photo.
    mask: np.ndarray  # True where the iris is in sight.
    spectrum: Spectrum


def log_grey(pixels: np.ndarray) -> np.ndarray:
    """The scale that every contrast is measured on. The offset keeps the noise in dark pixels small."""
    return np.log(pixels + 12)


def sheet(pupil: Circle, iris: Circle, spectrum: Spectrum) -> Points:
    """Where each pixel of the strip lies in the picture."""
    (pupil_x, pupil_y), (iris_x, iris_y) = pupil.points(ANGLES), iris.points(ANGLES, REACH[spectrum])
    return pupil_x + DEPTHS * (iris_x - pupil_x), pupil_y + DEPTHS * (iris_y - pupil_y)


def between_lids(points: Points, iris: Circle, lids: tuple[Lid, Lid]) -> np.ndarray:
    """Which points are clear of both lids."""
    x, y = (points[0] - iris.x) / iris.r, (points[1] - iris.y) / iris.r
    return (y > lids[0].at(x) + LID_MARGINS[0]) & (y < lids[1].at(x) - LID_MARGINS[1])


def unwrap(grey: np.ndarray, pupil: Circle, iris: Circle, lids: tuple[Lid, Lid], spectrum: Spectrum) -> Strip:
    """Unwrap a picture, masking lids, highlights, lashes and what lies outside the frame."""
    x, y = points = sheet(pupil, iris, spectrum)
    pixels = sample(grey.astype(np.float32), points)
    framed = (x >= 0) & (y >= 0) & (x <= grey.shape[1] - 1) & (y <= grey.shape[0] - 1)
    return Strip(pixels, without_outliers(pixels, framed & between_lids(points, iris, lids)), spectrum)


def at_low_resolution(strip: Strip) -> Strip:
    """The GAN paper's low resolution, a Gaussian blur and a bicubic reduction to 32x256, enlarged again."""
    small = cv2.resize(
        cv2.GaussianBlur(strip.pixels, (0, 0), 1.0), (COLUMNS // 2, ROWS // 2), interpolation=cv2.INTER_CUBIC
    )
    return replace(strip, pixels=cv2.resize(small, (COLUMNS, ROWS), interpolation=cv2.INTER_CUBIC).clip(0, 255))


def without_outliers(pixels: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Also mask what is far lighter or darker than the rest of the iris, with a small border."""
    log = log_grey(pixels)
    seen = np.sort(log[::4, ::4][mask[::4, ::4]])
    if not len(seen):
        return mask
    low, middle, high = seen[np.array([1, 3, 5]) * len(seen) // 6]
    spread = max((high - low) / 2, 0.08)
    outlying = (log > middle + 3.5 * spread) | (log < middle - 4 * spread) | (pixels > 250)
    return mask & (cv2.dilate(outlying.view(np.uint8), np.ones((5, 5), np.uint8)) == 0)
