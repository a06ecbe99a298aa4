"""Fit a rough circle to the edge near it, and say how much of the edge is there."""

from dataclasses import dataclass

import cv2
import numba
import numpy as np

from irisray.eye.geometry import Circle, sample, turn

ANGLES = turn(72)
HARMONICS = np.stack([np.ones_like(ANGLES), np.cos(ANGLES), np.sin(ANGLES), np.cos(2 * ANGLES), np.sin(2 * ANGLES)])
RINGS = 49
MIDDLE = RINGS // 2


@dataclass(frozen=True)
class EdgeKind:
    """What a boundary looks like. Lengths are in its own radii, contrasts in log grey levels."""

    width: float  # Of the step from dark to light.
    full_contrast: float  # Stronger steps count hardly more, so that a few lashes can't outweigh an arc.
    weights: np.ndarray  # How often each angle is in sight.
    stiffness: tuple[float, ...]  # How hard each harmonic is held at its first guess.


PUPIL = EdgeKind(0.03, 0.25, 0.8 + 0.2 * np.sin(ANGLES), (0.0, 0.0, 0.0, 0.03, 0.03))
_OPEN_SIDES = np.clip(1.3 - 1.9 * np.sin(ANGLES) ** 2 + 0.8 * np.sin(ANGLES), 0.03, 1)
LIMBUS = EdgeKind(0.03, 0.08, _OPEN_SIDES, (0.0, 0.0, 0.03, 0.1, 0.1))


def locate(view: np.ndarray, rough: Circle, kind: EdgeKind, reach: float) -> tuple[Circle, float]:
    """The circle within `reach` radii of `rough` that has the most edge, and its support from 0 to 1."""
    step = reach / MIDDLE
    edge = np.tanh(_contrast(view, rough, kind, step) / kind.full_contrast)
    support, grow, right, down = _best_circle(edge * (kind.weights / kind.weights.sum()), HARMONICS[1], HARMONICS[2])
    unit = step * rough.r
    return Circle(rough.x + right * unit, rough.y + down * unit, rough.r + grow * unit), support


def polish(view: np.ndarray, circle: Circle, kind: EdgeKind) -> Circle:
    """Fit the steepest point of each ray to sub-pixel accuracy, ignoring the rays that disagree."""
    step = 0.15 / MIDDLE
    contrast = np.maximum(_contrast(view, circle, kind, step), 0)
    offsets = (np.arange(RINGS) - MIDDLE)[:, None] * step
    terms = np.zeros(len(HARMONICS))
    for window in (0.06, 0.05, 0.04, 0.03, 0.03):
        near = contrast * np.exp(-0.5 * ((offsets - terms @ HARMONICS) / window) ** 2)
        peak = np.maximum(near - 0.6 * near.max(axis=0), 0) + 1e-9
        found = (peak * offsets).sum(axis=0) / peak.sum(axis=0)
        trust = kind.weights * np.tanh(near.max(axis=0) / kind.full_contrast) ** 2
        trust = trust / (1 + ((found - terms @ HARMONICS) / (0.4 * window)) ** 2) / len(ANGLES)
        normal = (HARMONICS * trust) @ HARMONICS.T + np.diag(kind.stiffness) + 1e-6 * np.eye(len(terms))
        terms = np.linalg.solve(normal, (HARMONICS * trust) @ found)
    grow, right, down, *oval = terms.tolist()
    return Circle(circle.x + right * circle.r, circle.y + down * circle.r, circle.r * (1 + grow), (oval[0], oval[1]))


def roundness(view: np.ndarray, circle: Circle, kind: EdgeKind) -> float:
    """The share of rays whose steepest rise nearby is on the curve. Chance blobs have edges, but ragged ones."""
    step = 0.25 / MIDDLE
    steepest = step * (_contrast(view, circle, kind, step).argmax(axis=0) - MIDDLE)
    return float(np.average(np.abs(steepest) < 0.05, weights=kind.weights))


def _contrast(view: np.ndarray, circle: Circle, kind: EdgeKind, step: float) -> np.ndarray:
    """The outward rise in brightness across each of RINGS circles `step` radii apart, by angle."""
    half = max(kind.width, 0.8 / circle.r)
    gap = max(1, round(half / step))
    stretch = 1 + step * np.arange(-MIDDLE - gap, MIDDLE + gap + 1, dtype=np.float32)[:, None]
    polar = sample(view, circle.points(turn(3 * len(ANGLES)) - ANGLES[1] / 3, stretch))
    polar = cv2.resize(polar, (len(ANGLES), len(polar)), interpolation=cv2.INTER_AREA)
    polar = cv2.GaussianBlur(polar, (1, 0), sigmaX=0.1, sigmaY=0.6 * gap, borderType=cv2.BORDER_REPLICATE)
    return polar[2 * gap :] - polar[: -2 * gap]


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
