"""Daugman's search near a rough circle, and how much of an edge backs it."""

import numba
import numpy as np

from irisray.eye.boundary import ANGLES, MIDDLE, EdgeKind, contrast_across
from irisray.eye.geometry import Circle

PUPIL = EdgeKind(0.03, 0.25, 0.8 + 0.2 * np.sin(ANGLES), (0.0, 0.0, 0.0, 0.03, 0.03))
_OPEN_SIDES = np.clip(1.3 - 1.9 * np.sin(ANGLES) ** 2 + 0.8 * np.sin(ANGLES), 0.03, 1)
LIMBUS = EdgeKind(0.03, 0.08, _OPEN_SIDES, (0.0, 0.0, 0.03, 0.1, 0.1))


def locate(view: np.ndarray, rough: Circle, kind: EdgeKind, reach: float) -> tuple[Circle, float]:
    """The circle within `reach` radii of `rough` that has the most edge, and its support from 0 to 1."""
    step = reach / MIDDLE
    edge = np.tanh(contrast_across(view, rough, kind, step) / kind.full_contrast)
    support, grow, right, down = _best_circle(
        edge * (kind.weights / kind.weights.sum()), np.cos(ANGLES), np.sin(ANGLES)
    )
    unit = step * rough.r
    return Circle(rough.x + right * unit, rough.y + down * unit, rough.r + grow * unit), support


def roundness(view: np.ndarray, circle: Circle, kind: EdgeKind) -> float:
    """The share of rays whose steepest rise nearby is on the curve. Chance blobs have edges, but ragged ones."""
    step = 0.25 / MIDDLE
    steepest = step * (contrast_across(view, circle, kind, step).argmax(axis=0) - MIDDLE)
    return float(np.average(np.abs(steepest) < 0.05, weights=kind.weights))


@numba.njit(cache=True, nogil=True, fastmath=True)
def _best_circle(edge: np.ndarray, cos: np.ndarray, sin: np.ndarray) -> tuple[float, int, int, int]:
    """Daugman's operator: a nearby circle is a sinusoid across the rings. Returns the best sum and its place."""
    rays = np.ascontiguousarray(edge.T)
    best = (-np.inf, 0, 0, 0)
    limit = 2 * MIDDLE // 3
    for right in range(-limit, limit + 1, 2):
        for down in range(-limit, limit + 1, 2):
            room = MIDDLE - int(np.hypot(right, down)) - 1
            sums = np.zeros(2 * room + 1)
            for ray in range(len(rays)):
                first = int(MIDDLE - room + right * cos[ray] + down * sin[ray] + 0.5)
                for ring in range(len(sums)):
                    sums[ring] += rays[ray, np.uint64(first + ring)]
            ring = int(np.argmax(sums))
            if sums[ring] > best[0]:
                best = (sums[ring], ring - room, right, down)
    return best
