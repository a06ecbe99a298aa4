"""Daugman's rubber sheet: the iris ring as a rectangle, with a mask."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from irisray.errors import UnreadableImage
from irisray.eye.geometry import Circle, Lid, Points, sample, turn
from irisray.eye.outline import Outline
from irisray.eye.photo import Spectrum

ROWS, COLUMNS = 64, 512
LID_MARGINS = (0.15, 0.04)  # In iris radii, for the upper lid's lashes and the lower one's tear line.
REACH = {"nir": 0.95, "vis": 0.995}  # In iris radii. The limbus shows further out in NIR; this lines the spectra up.
FOLLOW = 0.4  # The iris lies deeper than the limbus, so its outer edge goes this share of the way with the pupil.
MIRRORED = 0.7
SATURATED = 250
ANGLES = turn(COLUMNS)
DEPTHS = ((np.arange(ROWS, dtype=np.float32) + 0.5) / ROWS)[:, None]


@dataclass(frozen=True)
class Strip:
    """Rows run from pupil to limbus and columns clockwise from the picture's right."""

    pixels: np.ndarray  # float32 grey levels from 0 to 255.
    mask: np.ndarray  # True where the iris is in sight.
    spectrum: Spectrum


def log_grey(pixels: np.ndarray) -> np.ndarray:
    """The scale that every contrast is measured on. The offset keeps the noise in dark pixels small."""
    return np.log(pixels + 12)


LOG_LEVELS = log_grey(np.arange(256, dtype=np.float32))


def sheet(pupil: Circle, iris: Circle, spectrum: Spectrum) -> Points:
    """Where each pixel of the strip lies in the picture."""
    root = replace(iris, x=iris.x + FOLLOW * (pupil.x - iris.x), y=iris.y + FOLLOW * (pupil.y - iris.y))
    (pupil_x, pupil_y), (root_x, root_y) = pupil.points(ANGLES), root.points(ANGLES, REACH[spectrum])
    return pupil_x + DEPTHS * (root_x - pupil_x), pupil_y + DEPTHS * (root_y - pupil_y)


def between_lids(points: Points, iris: Circle, lids: tuple[Lid, Lid]) -> np.ndarray:
    """Which points are clear of both lids."""
    x, y = (points[0] - iris.x) / iris.r, (points[1] - iris.y) / iris.r
    return (y > lids[0].at(x) + LID_MARGINS[0]) & (y < lids[1].at(x) - LID_MARGINS[1])


def unwrap(picture: np.ndarray, outline: Outline, spectrum: Spectrum) -> Strip:
    """Unwrap a grey or RGB picture, masking lids, lashes, reflections and what lies outside the frame."""
    x, y = points = sheet(outline.pupil, outline.iris, spectrum)
    framed = (x >= 0) & (y >= 0) & (x <= picture.shape[1] - 1) & (y <= picture.shape[0] - 1)
    return strip_of(sample(picture.astype(np.float32), points), framed & outline.in_sight(points), spectrum)


def strip_of(unwrapped: np.ndarray, mask: np.ndarray, spectrum: Spectrum) -> Strip:
    """From a grey or RGB float strip."""
    pixels = unwrapped if unwrapped.ndim == 2 else _red_less_reflections(unwrapped, mask)
    return Strip(pixels, without_outliers(pixels, mask), spectrum)


def ready_made(picture: np.ndarray, spectrum: Spectrum) -> Strip:
    """From a strip that other software unwrapped. Only its outlying grey levels are masked."""
    if picture.shape[:2] != (ROWS, COLUMNS):
        raise UnreadableImage(f"a strip must be {COLUMNS} pixels wide and {ROWS} high, not {picture.shape[1::-1]}")
    return strip_of(picture.astype(np.float32), np.ones((ROWS, COLUMNS), bool), spectrum)


def _red_less_reflections(unwrapped: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Red is most like NIR. A brown iris has almost no blue of its own, so its blue shows what the cornea mirrors."""

    def mean(plane: np.ndarray) -> float:
        return cv2.mean(plane, mask.view(np.uint8))[0] + 1e-6

    red, _, blue = cv2.split(unwrapped)
    brown = 2 - 2 * mean(blue) / mean(red)
    # Compression blurs colour first. Blue's fine detail is then a copy of red's, and taking it off would only harm.
    own, whole = (mean(cv2.absdiff(cv2.blur(one, (2, 2)), cv2.blur(one, (6, 2)))) for one in (red - blue, red))
    share = MIRRORED * float(np.clip([brown, (own / whole - 0.65) / 0.3], 0, 1).prod())
    mirrored = cv2.GaussianBlur(blue, (0, 0), 1.0) - mean(blue)  # Blurred, so that it adds no noise.
    return np.where(red > SATURATED, red, red - share * mirrored).clip(0, 255)


def from_blocks(blocks: np.ndarray) -> np.ndarray:
    """One value for each block, enlarged smoothly to a strip's size, with no seam where the ring closes."""
    width = COLUMNS // blocks.shape[1]
    wrapped = cv2.copyMakeBorder(blocks, 0, 0, 1, 1, cv2.BORDER_WRAP)
    return cv2.resize(wrapped, (COLUMNS + 2 * width, ROWS), interpolation=cv2.INTER_LINEAR)[:, width:-width]


def reduced(plane: np.ndarray) -> np.ndarray:
    """The GAN paper's low resolution: a Gaussian blur and a bicubic reduction to 32x256."""
    return cv2.resize(cv2.GaussianBlur(plane, (0, 0), 1.0), (COLUMNS // 2, ROWS // 2), interpolation=cv2.INTER_CUBIC)


def at_low_resolution(strip: Strip) -> Strip:
    """Reduced, and enlarged again."""
    enlarged = cv2.resize(reduced(strip.pixels), (COLUMNS, ROWS), interpolation=cv2.INTER_CUBIC)
    return replace(strip, pixels=enlarged.clip(0, 255))


def without_outliers(pixels: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Also mask what is far lighter or darker than the rest of the iris, with a small border."""
    log = log_grey(pixels)
    seen = np.sort(log[::4, ::4][mask[::4, ::4]])
    if not len(seen):
        return mask
    low, middle, high = seen[np.array([1, 3, 5]) * len(seen) // 6]
    spread = max((high - low) / 2, 0.08)
    outlying = (log > middle + 3.5 * spread) | (log < middle - 4 * spread) | (pixels > SATURATED)
    return mask & (cv2.dilate(outlying.view(np.uint8), np.ones((5, 5), np.uint8)) == 0)
