"""Canny edges and a Hough transform: rough places for a pupil inside an iris."""

import cv2
import numba
import numpy as np

from irisray.eye.geometry import Circle
from irisray.eye.outline import MAX_OFFSET

SMALLEST_IRIS = 9.0  # Its radius, in the view's pixels.
LEAST_VOTES = 0.06  # As a share of a whole circle.
RADIUS_STEP = 1.08
CELL = 0.11  # An accumulator cell, in radii: gradients point at the centre only that well.
DILATION = (0.14, 0.8)  # The pupil's radius, in iris radii.
GUESSED_DILATIONS = (0.27, 0.4, 0.56)


def propose(pupil_view: np.ndarray, limbus_view: np.ndarray, count: int) -> list[tuple[Circle, Circle]]:
    """The `count` pairs of nearly concentric circles, dark inside, that have the most votes.

    One boundary can be too faint for Canny, so the best pupil and the best iris also get guessed partners.
    """
    side = min(pupil_view.shape)
    pupils = _circles(pupil_view, 3.0, 0.4 * side, full_edge=0.10, sideways=0.0)
    irises = _circles(limbus_view, SMALLEST_IRIS, 0.65 * side, full_edge=0.03, sideways=1.0)
    pupil, iris = pupils[:, None], irises[None]
    dilation = pupil[..., 2] / iris[..., 2]
    offset = np.hypot(pupil[..., 0] - iris[..., 0], pupil[..., 1] - iris[..., 1]) / iris[..., 2]
    fits = (dilation > DILATION[0]) & (dilation < DILATION[1]) & (offset < MAX_OFFSET)
    votes = np.where(fits, np.sqrt(pupil[..., 3] * iris[..., 3]) * (1 - offset), 0)
    best = np.argsort(-votes, axis=None, kind="stable")[:count]
    pairs = [
        (Circle(*pupils[p, :3].tolist()), Circle(*irises[i, :3].tolist()))
        for p, i in zip(*np.unravel_index(best, votes.shape), strict=True)
        if votes[p, i] > 0
    ]
    for x, y, r, _ in pupils[:1].tolist():
        pairs += [(Circle(x, y, r), Circle(x, y, r / dilation)) for dilation in GUESSED_DILATIONS]
    for x, y, r, _ in irises[:1].tolist():
        pairs += [(Circle(x, y, r * dilation), Circle(x, y, r)) for dilation in GUESSED_DILATIONS]
    return pairs


def _circles(view: np.ndarray, smallest: float, largest: float, full_edge: float, sideways: float) -> np.ndarray:
    """Rows of x, y, radius and votes. A slope of `full_edge` a pixel has a whole vote, and no edge has more."""
    smooth = cv2.GaussianBlur(view, (0, 0), 1.0)
    unit = 100 / full_edge  # Canny takes integer gradients.
    dx, dy = (cv2.Sobel(smooth, cv2.CV_32F, *order, scale=unit / 8) for order in ((1, 0), (0, 1)))
    rows, columns = np.nonzero(cv2.Canny(dx.astype(np.int16), dy.astype(np.int16), 12, 25, L2gradient=True))
    dx, dy = dx[rows, columns], dy[rows, columns]
    slope = np.hypot(dx, dy)
    # Lids hide the top and bottom of a limbus and look much like it, so its sides have the say.
    weight = np.minimum(slope / 100, 1) * (1 + sideways * (2 * (dx / slope) ** 2 - 1))
    edges = np.stack([columns, rows, dx / slope, dy / slope, weight], axis=1).astype(np.float32)
    radii = smallest * RADIUS_STEP ** np.arange(int(np.log(largest / smallest) / np.log(RADIUS_STEP)) + 1)
    peaks = _vote(edges, radii, *view.shape)
    return _strongest(peaks[np.argsort(-peaks[:, 3], kind="stable")], 60)


@numba.njit(cache=True, nogil=True)
def _vote(edges: np.ndarray, radii: np.ndarray, height: int, width: int) -> np.ndarray:
    """Each edge votes one radius down its gradient. Returns the local peaks, as shares of a whole circle."""
    peaks = np.empty((len(radii) * height * width // 4 + 1, 4), np.float32)
    found = 0
    for radius in radii:
        cell = max(1.0, CELL * radius)
        votes = np.zeros((int(height / cell) + 3, int(width / cell) + 3), np.float32)
        for edge in range(len(edges)):
            x, y = edges[edge, 0] - radius * edges[edge, 2], edges[edge, 1] - radius * edges[edge, 3]
            if 0 <= x < width and 0 <= y < height:
                votes[int(y / cell) + 1, int(x / cell) + 1] += edges[edge, 4]
        pooled = (votes[:-1, :-1] + votes[1:, :-1] + votes[:-1, 1:] + votes[1:, 1:]) / np.float32(
            2 * np.pi * radius + 10
        )
        for row in range(1, pooled.shape[0] - 1):
            for column in range(1, pooled.shape[1] - 1):
                here = pooled[row, column]
                if here < LEAST_VOTES or found == len(peaks):
                    continue
                if here >= pooled[row - 1 : row + 2, column - 1 : column + 2].max():
                    peaks[found] = column * cell, row * cell, radius, np.float64(here)
                    found += 1
    return peaks[:found]


@numba.njit(cache=True, nogil=True)
def _strongest(peaks: np.ndarray, count: int) -> np.ndarray:
    """The first `count` of the sorted peaks that aren't near copies of an earlier one."""
    kept = np.empty((count, 4), np.float32)
    found = 0
    for peak in peaks:
        for other in kept[:found]:
            if np.hypot(peak[0] - other[0], peak[1] - other[1]) + abs(peak[2] - other[2]) < 0.25 * other[2]:
                break
        else:
            kept[found] = peak
            found += 1
            if found == count:
                break
    return kept[:found]
