"""Move the tracer's boundaries onto the picture's own edges, where those are in sight."""

from dataclasses import replace

import cv2
import numpy as np

from irisray.eye.boundary import ANGLES, EdgeKind, polish
from irisray.eye.geometry import Circle, sample
from irisray.eye.outline import Outline
from irisray.eye.strip import LOG_LEVELS

SIDES = np.array([[-0.04], [0.04]], np.float32)  # Just inside and just outside an edge, in iris radii.
# A pupil's edge is sharp and irregular. The limbus is soft, so there the tracer keeps more of the say.
PUPIL_STIFFNESS = (0.003, 0.003, 0.003, 0.01, 0.01, 0.02, 0.02, 0.03, 0.03, 0.05, 0.05, 0.05, 0.05)
LIMBUS_STIFFNESS = (0.2, 0.2, 0.2, 0.4, 0.4)


def refine(crop: np.ndarray, eye: Outline) -> Outline:
    log = cv2.LUT(crop, LOG_LEVELS)
    pupil = _onto_edge(log, eye, eye.pupil, 0.012, PUPIL_STIFFNESS, windows=(0.06, 0.045, 0.03, 0.03))
    return replace(eye, pupil=pupil, iris=_onto_edge(log, eye, eye.iris, 0.04, LIMBUS_STIFFNESS, windows=(0.04, 0.03)))


def _onto_edge(
    log: np.ndarray,
    eye: Outline,
    circle: Circle,
    width: float,
    stiffness: tuple[float, ...],
    windows: tuple[float, ...],
) -> Circle:
    """`width` is the edge's, in iris radii."""
    beside = circle.points(ANGLES, 1 + SIDES * eye.iris.r / circle.r)
    clear = (1 - eye.hidden(beside).max(axis=(0, 2))) ** 2 + 1e-6
    # The mix of channels that rises most outwards serves a dark eye, a blue one and a red pupil alike.
    inner, outer = np.atleast_3d(sample(log, beside))
    rise = clear @ (outer - inner)
    view = cv2.transform(log, rise[None] / (np.linalg.norm(rise) + 1e-9))
    return polish(view, circle, EdgeKind(width * eye.iris.r / circle.r, 0.08, clear, stiffness), windows)
