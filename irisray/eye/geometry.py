"""Boundaries in a picture's pixels. Angles start at the picture's right and turn clockwise on screen."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

Points = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Circle:
    """A circle, made slightly oval by `oval`: the cos 2a and sin 2a terms of its radius, as shares of `r`."""

    x: float
    y: float
    r: float
    oval: tuple[float, float] = (0.0, 0.0)

    def radius_at(self, angles: np.ndarray) -> np.ndarray:
        return self.r * (1 + self.oval[0] * np.cos(2 * angles) + self.oval[1] * np.sin(2 * angles))

    def points(self, angles: np.ndarray, stretch: float | np.ndarray = 1.0) -> Points:
        radius = self.radius_at(angles) * stretch
        return self.x + radius * np.cos(angles), self.y + radius * np.sin(angles)

    def moved(self, scale: float, left: float = 0.0, top: float = 0.0) -> "Circle":
        """The same boundary after the picture is cut at (left, top) and then resized by `scale`."""
        x, y = (self.x - left + 0.5) * scale - 0.5, (self.y - top + 0.5) * scale - 0.5
        return replace(self, x=x, y=y, r=self.r * scale)


@dataclass(frozen=True)
class Lid:
    """An eyelid's margin as a parabola, in iris radii from the iris's centre, with y downwards."""

    height: float
    slope: float
    bend: float

    def at(self, x: np.ndarray) -> np.ndarray:
        return self.height + (self.slope + self.bend * x) * x


def turn(count: int) -> np.ndarray:
    """`count` evenly spaced angles."""
    return np.arange(count, dtype=np.float32) * np.float32(2 * np.pi / count)


def sample(picture: np.ndarray, points: Points, border: int = cv2.BORDER_REPLICATE) -> np.ndarray:
    """The picture's values at two-dimensional arrays of x and y."""
    x, y = (np.asarray(axis, np.float32) for axis in points)
    return cv2.remap(picture, x, y, cv2.INTER_LINEAR, borderMode=border)


def shrink(picture: np.ndarray, scale: float) -> np.ndarray:
    """Resize by exactly `scale`, without aliasing. Halving has a fast path in OpenCV, so that goes first."""
    while scale <= 0.5:
        picture, scale = cv2.resize(picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), scale * 2
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    return cv2.resize(picture, None, fx=scale, fy=scale, interpolation=method)
