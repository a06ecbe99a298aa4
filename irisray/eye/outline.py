"""What a segmenter says of one eye, and the part of the photo that is kept with it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from irisray.eye.geometry import Circle, Points, sample, shrink

LIDS, LASHES, REFLECTIONS = range(3)
MOST_COVER = np.array([0.5, 0.6, 0.5])  # Of each, where the iris still counts as in sight.
MARGIN = 1.4  # In iris radii from its centre: how far a crop and a cover reach.
MAX_OFFSET = 0.25  # Between the two centres, in iris radii.
CROP_RADIUS = 160  # A larger iris is reduced to this, which is still finer than the strip.


@dataclass(frozen=True)
class Outline:
    """`cover` is a square map of how surely lids, lashes and reflections hide the eye, from 0 to 1."""

    pupil: Circle
    iris: Circle
    cover: np.ndarray
    frame: Circle  # The cover reaches MARGIN of its radii each way.
    certainty: float  # Of the two boundaries, from 0 to 1.

    def moved(self, scale: float, left: float = 0.0, top: float = 0.0) -> "Outline":
        """The same after the picture is cut at (left, top) and then resized by `scale`."""
        pupil, iris, frame = (circle.moved(scale, left, top) for circle in (self.pupil, self.iris, self.frame))
        return replace(self, pupil=pupil, iris=iris, frame=frame)

    def hidden(self, points: Points) -> np.ndarray:
        """The cover at two-dimensional arrays of x and y."""
        side = len(self.cover)
        scale, middle = side / (2 * MARGIN * self.frame.r), (side - 1) / 2
        return sample(
            self.cover, ((points[0] - self.frame.x) * scale + middle, (points[1] - self.frame.y) * scale + middle)
        )

    def in_sight(self, points: Points) -> np.ndarray:
        return np.asarray(cv2.inRange(self.hidden(points), np.zeros(3), MOST_COVER) > 0)


class Segmenter(NamedTuple):
    find: Callable[[np.ndarray], list[Outline]]  # Every eye in a photo. Raises `NoEyeFound` if there is none.
    refine: Callable[[np.ndarray, Outline], Outline] = lambda _crop, outline: outline


def is_nested(pupil: Circle, iris: Circle, dilations: tuple[float, float]) -> bool:
    """Whether these could be one eye's boundaries."""
    offset = np.hypot(pupil.x - iris.x, pupil.y - iris.y)
    return bool(
        dilations[0] * iris.r < pupil.r < dilations[1] * iris.r
        and offset < min(MAX_OFFSET * iris.r, 0.9 * iris.r - pupil.r)
    )


def are_fellows(first: Outline, second: Outline) -> bool:
    """Whether they are of a size to be one person's two eyes."""
    return 0.7 < second.iris.r / first.iris.r < 1.4


def cut_around(photo: np.ndarray, circle: Circle, radii: float = MARGIN) -> tuple[np.ndarray, int, int]:
    """The part of the photo within `radii` of the circle's centre, and its left and top."""
    left, top = (max(0, int(centre - radii * circle.r)) for centre in (circle.x, circle.y))
    return photo[top : int(circle.y + radii * circle.r) + 1, left : int(circle.x + radii * circle.r) + 1], left, top


def crop_to(photo: np.ndarray, iris: Circle) -> tuple[np.ndarray, tuple[float, int, int]]:
    """The iris and a margin, and the arguments of `moved` that lead from the photo to it."""
    window, left, top = cut_around(photo, iris)
    scale = min(1.0, CROP_RADIUS / iris.r)
    return shrink(window, scale), (scale, left, top)
