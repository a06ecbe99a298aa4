"""Find the eyelids: a Hough search for the parabola with the strongest edge across the iris."""

import cv2
import numba
import numpy as np

from irisray.eye.geometry import Circle, Lid, sample, shrink

OPEN_LIDS = (Lid(-1.5, 0.0, 0.0), Lid(1.5, 0.0, 0.0))
RADIUS = 32  # Of the iris, in the view that is searched.
AXIS = np.linspace(-1, 1, 2 * RADIUS + 1, dtype=np.float32)
SLOPES = np.linspace(-0.3, 0.3, 7)
BENDS = np.linspace(0.05, 0.35, 5)
FULL_EDGE = 0.06  # In log grey levels a pixel.
LIGHTER = 0.15  # In log grey levels.
LEAST_EDGE = 0.4  # Of a full edge: the iris's own texture and shading stay below it.


def find_lids(view: np.ndarray, pupil: Circle, iris: Circle) -> tuple[Lid, Lid]:
    """The upper and the lower lid in a log image. One that hides nothing lies outside the iris."""
    scale = RADIUS / iris.r
    pupil, iris = pupil.moved(scale), iris.moved(scale)
    x, y = np.meshgrid(iris.x + RADIUS * AXIS, iris.y + RADIUS * AXIS)
    view = cv2.blur(sample(shrink(view, scale), (x, y)), (3, 1))
    ring = (np.hypot(x - pupil.x, y - pupil.y) > pupil.r + 3) & (np.hypot(x - iris.x, y - iris.y) < RADIUS - 3)
    if not ring[RADIUS:].any():
        return OPEN_LIDS
    downward = np.tanh(cv2.Sobel(view, cv2.CV_32F, 0, 1, scale=1 / 8) / FULL_EDGE)
    # Skin is lighter than the iris, but the upper lid may show only its dark lashes.
    # Shading also brightens the iris downwards: the lower lid's edge must lead to something lighter than iris.
    lighter = np.roll(view, -3, axis=0) > np.quantile(view[RADIUS:][ring[RADIUS:]], 0.7) + LIGHTER
    skin, lashes, below = (np.where(ring, edge - LEAST_EDGE, 0) for edge in (-downward, downward, downward * lighter))
    _, *upper = max(_best_lid(edge, RADIUS + 2, SLOPES, BENDS) for edge in (skin, lashes))
    _, *lower = _best_lid(below[::-1].copy(), RADIUS * 3 // 5, SLOPES, BENDS - BENDS[0])
    return Lid(*upper), Lid(*(-term for term in lower))


@numba.njit(cache=True, nogil=True)
def _best_lid(gain: np.ndarray, rows: int, slopes: np.ndarray, bends: np.ndarray) -> tuple[float, float, float, float]:
    """The sum and terms of the parabola, topped in the first `rows`, along which `gain` sums highest."""
    best = (2.0, -1.5, 0.0, 0.0)
    for top in range(rows):
        for slope in slopes:
            for bend in bends:
                total = 0.0
                for column in range(len(AXIS)):
                    row = top + RADIUS * (slope + bend * AXIS[column]) * AXIS[column]
                    if row > 0:
                        total += gain[int(row + 0.5), column]
                if total > best[0]:
                    best = (total, top / RADIUS - 1, slope, bend)
    return best
