"""Fit a rough circle to the edge near it."""

from dataclasses import dataclass

import cv2
import numpy as np

from irisray.eye.geometry import Circle, harmonics, sample, turn

ANGLES = turn(72)
RINGS = 49
MIDDLE = RINGS // 2
WINDOWS = (0.06, 0.05, 0.04, 0.03, 0.03)  # In radii: how far from the curve each round of fitting looks.


@dataclass(frozen=True)
class EdgeKind:
    """What a boundary looks like. Lengths are in its own radii, contrasts in log grey levels."""

    width: float  # Of the step from dark to light.
    full_contrast: float  # Stronger steps count hardly more, so that a few lashes can't outweigh an arc.
    weights: np.ndarray  # How often each angle is in sight.
    stiffness: tuple[float, ...]  # How hard each harmonic is held at its first guess.


def polish(view: np.ndarray, circle: Circle, kind: EdgeKind, windows: tuple[float, ...] = WINDOWS) -> Circle:
    """Fit the steepest point of each ray to sub-pixel accuracy, ignoring the rays that disagree."""
    step = 0.15 / MIDDLE
    contrast = np.maximum(contrast_across(view, circle, kind, step), 0)
    offsets = (np.arange(RINGS, dtype=np.float32) - MIDDLE)[:, None] * step
    basis, terms = harmonics(len(ANGLES), len(kind.stiffness)), np.zeros(len(kind.stiffness))
    for window in windows:
        curve = (terms @ basis).astype(np.float32)
        near = contrast * np.exp(np.square(offsets - curve) * (-0.5 / window**2))
        peak = np.maximum(near - 0.6 * near.max(axis=0), 0) + 1e-9
        found = (peak * offsets).sum(axis=0) / peak.sum(axis=0)
        trust = kind.weights * np.tanh(near.max(axis=0) / kind.full_contrast) ** 2
        trust = trust / (1 + ((found - curve) / (0.4 * window)) ** 2) / len(ANGLES)
        normal = (basis * trust) @ basis.T + np.diag(kind.stiffness) + 1e-6 * np.eye(len(terms))
        terms = np.linalg.solve(normal, (basis * trust) @ found)
    return circle.bent(terms)


def contrast_across(view: np.ndarray, circle: Circle, kind: EdgeKind, step: float) -> np.ndarray:
    """The outward rise in brightness across each of RINGS circles `step` radii apart, by angle."""
    half = max(kind.width, 0.8 / circle.r)
    gap = max(1, round(half / step))
    stretch = 1 + step * np.arange(-MIDDLE - gap, MIDDLE + gap + 1, dtype=np.float32)[:, None]
    polar = sample(view, circle.points(turn(3 * len(ANGLES)) - ANGLES[1] / 3, stretch))
    polar = cv2.resize(polar, (len(ANGLES), len(polar)), interpolation=cv2.INTER_AREA)
    polar = cv2.GaussianBlur(polar, (1, 0), sigmaX=0.1, sigmaY=0.6 * gap, borderType=cv2.BORDER_REPLICATE)
    return polar[2 * gap :] - polar[: -2 * gap]
