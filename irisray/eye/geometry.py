"""Boundaries in a picture's pixels. Angles start at the picture's right and turn clockwise on screen."""

from dataclasses import dataclass, replace
from functools import cache
from itertools import zip_longest

import cv2
import numpy as np

Points = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Circle:
    """A circle, bent by `waves`: the cos 2a, sin 2a, cos 3a... terms of its radius, as shares of `r`."""

    x: float
    y: float
    r: float
    waves: tuple[float, ...] = ()

    def radius_at(self, angles: np.ndarray) -> np.ndarray:
        share = np.ones_like(angles)
        for term, size in enumerate(self.waves):
            share = share + size * (np.sin if term % 2 else np.cos)((2 + term // 2) * angles)
        return self.r * share

    def distance_past(self, points: Points) -> np.ndarray:
        """Along each point's ray, and negative inside."""
        x, y = points[0] - self.x, points[1] - self.y
        return np.asarray(np.sqrt(x * x + y * y) - self.radius_at(cv2.phase(x, y)))

    def bent(self, terms: np.ndarray) -> "Circle":
        """After adding `harmonics` of these sizes to the radius, as shares of it. The first three move the circle."""
        grow, right, down, *more = terms.tolist()
        waves = tuple(map(sum, zip_longest(self.waves, more, fillvalue=0.0)))
        return Circle(self.x + right * self.r, self.y + down * self.r, self.r * (1 + grow), waves)

    def grid(self, height: int, width: int) -> Points:
        """A picture's pixels, in radii from the centre."""
        x, y = np.meshgrid(np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32))
        return (x - self.x) / self.r, (y - self.y) / self.r

    def placed_in(self, frame: "Circle") -> "Circle":
        """In pixels, if this one is in `frame`'s radii from its centre."""
        return replace(self, x=frame.x + self.x * frame.r, y=frame.y + self.y * frame.r, r=self.r * frame.r)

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


@cache
def harmonics(count: int, terms: int) -> np.ndarray:
    """The first rows of 1, cos a, sin a, cos 2a... at `count` evenly spaced angles."""
    return np.stack(
        [(np.cos if term % 2 or not term else np.sin)((term + 1) // 2 * turn(count)) for term in range(terms)]
    )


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


def glimpse(picture: np.ndarray, scale: float) -> np.ndarray:
    """Like `shrink`, from 16 samples for each new pixel at most, so that a huge photo costs no more."""
    halvings = min(max(int(-np.log2(scale)), 0), 2)
    picture = cv2.resize(picture, None, fx=scale * 2**halvings, fy=scale * 2**halvings, interpolation=cv2.INTER_LINEAR)
    return shrink(picture, 0.5**halvings)
