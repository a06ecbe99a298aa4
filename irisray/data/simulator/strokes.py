"""Fine things that are drawn rather than computed: lashes, their reflections, vessels and highlights."""

from typing import NamedTuple

import cv2
import numpy as np

from irisray.data.simulator.anatomy import Anatomy
from irisray.data.simulator.pose import Pose
from irisray.eye.geometry import Lid, Points, sample

FRACTION_BITS = 4
ALONG = np.linspace(0, 1, 4)
LASHES_PER_RADIUS = 50


class Strokes(NamedTuple):
    """Curves as (curve, point, x and y), and their thickness, in iris radii."""

    curves: np.ndarray
    thickness: float = 0.0


class Canvas:
    """Draws on a grid that covers some points, and reads the result at those points."""

    def __init__(self, points: Points, detail: float) -> None:
        x, y = points
        left, top, right, bottom = float(x.min()), float(y.min()), float(x.max()), float(y.max())
        self.span = min(max(-left, right), 2.0)
        self._corner, self._detail = (left, top), detail
        self._shape = (int((bottom - top) * detail) + 2, int((right - left) * detail) + 2)
        self._place = ((x - left) * detail, (y - top) * detail)

    def draw(self, *layers: Strokes) -> np.ndarray:
        """How much of each point the strokes cover, from 0 to 1."""
        grid = np.zeros(self._shape, np.uint8)
        for curves, thickness in layers:
            fixed = ((curves - self._corner) * (self._detail * 2**FRACTION_BITS)).astype(np.int32)
            width = max(1, round(thickness * self._detail))
            cv2.polylines(grid, list(fixed), False, 255, width, cv2.LINE_8, FRACTION_BITS)
        return sample(cv2.blur(grid, (3, 3)), self._place) * np.float32(1 / 255)


def lashes(lid: Lid, span: float, root: float, length: float, rng: np.random.Generator) -> Strokes:
    """Curves that start `root` below a lid's margin, fan outwards and reach `length` down (or up, if negative)."""
    x = rng.uniform(-span, span, (int(2 * span * LASHES_PER_RADIUS), 1))
    reach = length * rng.uniform(0.4, 1.3, x.shape)
    sweep = np.abs(reach) * (0.45 * x + rng.normal(0, 0.35, x.shape))
    y = lid.at(x) + root + rng.normal(0, 0.025, x.shape)
    return Strokes(np.stack([x + sweep * ALONG**2, y + reach * ALONG], axis=2))


def mirrored_lashes(upper: Lid, rng: np.random.Generator) -> Strokes:
    """The upper lashes as the cornea reflects them."""
    return lashes(Lid(upper.height + 0.1, upper.slope, 0.35), 1.0, 0.0, rng.uniform(0.1, 0.35), rng)


def highlights(pose: Pose, rng: np.random.Generator) -> tuple[Strokes, Strokes]:
    """The lamp on the cornea, and on the tears along the lower lid."""
    glint = np.array([pose.pupil.x, pose.pupil.y - 0.1]) + rng.normal(0, 0.08, 2)
    tear = rng.normal(0, 0.15) + np.array([0, 0.1])
    return (
        Strokes(np.array([[glint, glint + 0.01]]), rng.uniform(0.07, 0.14)),
        Strokes(np.stack([tear, pose.lids[1].at(tear)], axis=1)[None], 0.015),
    )


def vessels(eye: Anatomy) -> Strokes:
    """Random walks from the eye's corners towards the iris, the same in every picture."""
    rng = np.random.default_rng([*eye.key, 3])
    side = np.repeat([-1.0, 1.0], 6)[:, None]
    x = side * (2.1 - np.cumsum(rng.uniform(0, 0.12, (12, 14)), axis=1))
    y = rng.uniform(-0.3, 0.6, (12, 1)) + np.cumsum(rng.normal(0, 0.04, (12, 14)), axis=1)
    return Strokes(np.stack([x, y], axis=2))
