"""Find the pupil and the limbus in a photo of any size."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from irisray.errors import NO_EYE, NoEyeFound
from irisray.eye.boundary import ANGLES, polish
from irisray.eye.classical import circles
from irisray.eye.classical.edges import LIMBUS, PUPIL, locate, roundness
from irisray.eye.classical.lids import find_lids
from irisray.eye.geometry import Circle, Points, sample, shrink
from irisray.eye.outline import LIDS, MARGIN, Outline, are_fellows, cut_around, is_nested
from irisray.eye.strip import LOG_LEVELS, between_lids

SEARCH_PIXELS = 200 * 150
FIT_RADIUS = 80
PROPOSALS = 4
LIMBUS_GAMMA = 4
SIDES = np.linspace(0, 0.4, 4) * [[1], [-1]] + [[0], [np.pi]]  # Angles that lids seldom hide.
# A ring of pigment can't pass for the limbus in red, but the limbus and the lids are clearer in blue.
RED, BLUE = 0, 2
LEAST_EDGE, LEAST_MEAN_EDGE, LEAST_ROUNDNESS = 0.2, 0.52, 0.54
COVER_AXIS = (np.arange(128) - 63.5) * MARGIN / 64


@dataclass(frozen=True)
class Pair:
    """Two circles, and the share of each that is backed by an edge."""

    pupil: Circle
    iris: Circle
    pupil_edge: float
    limbus_edge: float

    def moved(self, scale: float, left: float = 0.0, top: float = 0.0) -> "Pair":
        return replace(self, pupil=self.pupil.moved(scale, left, top), iris=self.iris.moved(scale, left, top))


def find_eyes(photo: np.ndarray) -> list[Outline]:
    """The likeliest eye, and a second of like size if one is left when the first is painted out."""
    first = _find_one(photo)
    rest = photo.copy()
    window, *_ = cut_around(rest, first.iris)
    window[:] = window[::8, ::8].mean(axis=(0, 1))
    try:
        second = _find_one(rest)
    except NoEyeFound:
        return [first]
    return [first, second] if are_fellows(first, second) else [first]


def _find_one(photo: np.ndarray) -> Outline:
    """Propose circles on a thumbnail, keep the best-supported pair, and fit it on a closer view."""
    scale = float(np.sqrt(SEARCH_PIXELS / (photo.shape[0] * photo.shape[1])))
    views = _views(shrink(photo, scale), glint=5, limbus_channel=RED)
    rough = _best([_settle(views, *pair, reach=0.3) for pair in circles.propose(*views, PROPOSALS)], views[1])
    rough = rough.moved(1 / scale)

    scale = FIT_RADIUS / rough.iris.r
    window, left, top = cut_around(photo, rough.iris)
    views = _views(shrink(window, scale), glint=11, limbus_channel=BLUE)
    rough = rough.moved(scale, left, top)
    close = _settle(views, rough.pupil, rough.iris, reach=0.15)
    pupil = polish(views[0], close.pupil, PUPIL)
    lids = find_lids(views[1], pupil, close.iris)
    # Lids and their shadows drag the limbus up, so it is fitted where it is in sight, from nearer the pupil's height.
    seen = replace(LIMBUS, weights=LIMBUS.weights * (0.02 + between_lids(close.iris.points(ANGLES), close.iris, lids)))
    # A log image is steepest on an edge's dark side, which would put a dark eye's limbus too far in.
    bright = np.exp(LIMBUS_GAMMA * (views[1] - views[1].mean())) / LIMBUS_GAMMA
    iris = polish(bright, replace(close.iris, y=(close.iris.y + pupil.y) / 2), seen)
    fitted = _best([replace(close, pupil=pupil, iris=iris)], views[1])
    rounds = (roundness(views[0], pupil, PUPIL) + roundness(bright, iris, seen)) / 2
    mean_edge = (fitted.pupil_edge + fitted.limbus_edge) / 2
    if (
        min(fitted.pupil_edge, fitted.limbus_edge) < LEAST_EDGE
        or mean_edge < LEAST_MEAN_EDGE
        or rounds < LEAST_ROUNDNESS
    ):
        raise NoEyeFound(NO_EYE)
    cover = np.zeros((len(COVER_AXIS), len(COVER_AXIS), 3), np.float32)
    cover[..., LIDS] = ~between_lids(
        (COVER_AXIS, COVER_AXIS[:, None]), Circle(0, 0, 1), find_lids(views[1], pupil, iris)
    )
    return Outline(pupil, iris, cover, iris, mean_edge).moved(1 / scale).moved(1, -left, -top)


def _views(photo: np.ndarray, glint: int, limbus_channel: int) -> tuple[np.ndarray, np.ndarray]:
    """Two log images: one for the pupil, without highlights under `glint` pixels, and one for the limbus."""
    matte = cv2.LUT(cv2.morphologyEx(photo, cv2.MORPH_OPEN, np.ones((glint, glint), np.uint8)), LOG_LEVELS)
    if photo.ndim == 2:
        return matte, cv2.LUT(photo, LOG_LEVELS)
    # Melanin makes a dark iris redder than its pupil.
    return 1.4 * matte[..., RED] - 0.6 * matte[..., BLUE], 0.5 * cv2.LUT(photo[..., limbus_channel], LOG_LEVELS)


def _settle(views: tuple[np.ndarray, np.ndarray], pupil: Circle, iris: Circle, reach: float) -> Pair:
    pupil, pupil_edge = locate(views[0], pupil, PUPIL, 1.5 * reach)
    iris, limbus_edge = locate(views[1], iris, LIMBUS, reach)
    return Pair(pupil, iris, pupil_edge, limbus_edge)


def _best(outlines: list[Pair], view: np.ndarray) -> Pair:
    """Of those that could be an eye in `view`, the likeliest."""
    height, width = view.shape
    eyes = [
        one
        for one in outlines
        if is_nested(one.pupil, one.iris, circles.DILATION) and one.iris.r > circles.SMALLEST_IRIS
    ]
    eyes = [one for one in eyes if 0 < one.iris.x < width and 0 < one.iris.y < height]
    if not eyes:
        raise NoEyeFound(NO_EYE)

    def lightness(points: Points) -> float:
        """The share of the view that is darker than these points."""
        return float(np.mean(view[::2, ::2] < np.median(sample(view, points))))

    def merit(one: Pair) -> float:
        # An iris with a faint pupil can pass for a pupil, a pupil with a reflection for an iris, and a ring of
        # pigment for the limbus. But an iris is not the lightest thing in the picture, and the sclera nearly is.
        ring = lightness(one.pupil.points(SIDES, (1 + one.iris.r / one.pupil.r) / 2))
        sclera = lightness(one.iris.points(SIDES, 1.12))
        unlikely = ring > max(0.75, sclera) or one.pupil.r < 0.18 * one.iris.r
        edges = min(one.pupil_edge, one.limbus_edge) + one.pupil_edge + one.limbus_edge
        return edges + 0.6 * (sclera - unlikely)

    return max(eyes, key=merit)
