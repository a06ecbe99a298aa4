"""Find the pupil and the limbus in a photo of any size."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from irisray.errors import NoEyeFound
from irisray.eye import hough
from irisray.eye.boundary import ANGLES, LIMBUS, PUPIL, locate, polish, roundness
from irisray.eye.geometry import Circle, Lid, Points, sample, shrink
from irisray.eye.lids import OPEN_LIDS, find_lids
from irisray.eye.strip import between_lids, log_grey

SEARCH_PIXELS = 200 * 150
FIT_RADIUS = 80
PROPOSALS = 4
LIMBUS_GAMMA = 4
SIDES = np.linspace(0, 0.4, 4) * [[1], [-1]] + [[0], [np.pi]]  # Angles that lids seldom hide.
# A ring of pigment can't pass for the limbus in red, but the limbus and the lids are clearer in blue.
RED, BLUE = 0, 2
LOG = log_grey(np.arange(256, dtype=np.float32))


@dataclass(frozen=True)
class Outline:
    """Where the iris is in a picture, and the share of each circle that is backed by an edge."""

    pupil: Circle
    iris: Circle
    pupil_edge: float
    limbus_edge: float
    lids: tuple[Lid, Lid] = OPEN_LIDS
    roundness: float = 0.0

    def moved(self, scale: float, left: float = 0.0, top: float = 0.0) -> "Outline":
        return replace(self, pupil=self.pupil.moved(scale, left, top), iris=self.iris.moved(scale, left, top))

    @property
    def is_nested(self) -> bool:
        pupil, iris = self.pupil, self.iris
        offset = np.hypot(pupil.x - iris.x, pupil.y - iris.y)
        low, high = hough.DILATION
        return bool(low < pupil.r / iris.r < high and offset < min(hough.MAX_OFFSET * iris.r, 0.9 * iris.r - pupil.r))


def find_outline(photo: np.ndarray) -> Outline:
    """Propose circles on a thumbnail, keep the best-supported pair, and fit it on a closer view."""
    scale = float(np.sqrt(SEARCH_PIXELS / (photo.shape[0] * photo.shape[1])))
    views = _views(shrink(photo, scale), glint=5, limbus_channel=RED)
    rough = _best([_settle(views, *pair, reach=0.3) for pair in hough.propose(*views, PROPOSALS)], views[1])
    rough = rough.moved(1 / scale)

    scale = FIT_RADIUS / rough.iris.r
    window, left, top = cut_around(photo, rough.iris, 1.4)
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
    return (
        replace(fitted, lids=find_lids(views[1], pupil, iris), roundness=rounds).moved(1 / scale).moved(1, -left, -top)
    )


def cut_around(photo: np.ndarray, iris: Circle, radii: float) -> tuple[np.ndarray, int, int]:
    """The part of the photo within `radii` of the iris's centre, and its left and top."""
    left, top = (max(0, int(centre - radii * iris.r)) for centre in (iris.x, iris.y))
    return photo[top : int(iris.y + radii * iris.r) + 1, left : int(iris.x + radii * iris.r) + 1], left, top


def _views(photo: np.ndarray, glint: int, limbus_channel: int) -> tuple[np.ndarray, np.ndarray]:
    """Two log images: one for the pupil, without highlights under `glint` pixels, and one for the limbus."""
    matte = cv2.LUT(cv2.morphologyEx(photo, cv2.MORPH_OPEN, np.ones((glint, glint), np.uint8)), LOG)
    if photo.ndim == 2:
        return matte, cv2.LUT(photo, LOG)
    # Melanin makes a dark iris redder than its pupil.
    return 1.4 * matte[..., RED] - 0.6 * matte[..., BLUE], 0.5 * cv2.LUT(photo[..., limbus_channel], LOG)


def _settle(views: tuple[np.ndarray, np.ndarray], pupil: Circle, iris: Circle, reach: float) -> Outline:
    pupil, pupil_edge = locate(views[0], pupil, PUPIL, 1.5 * reach)
    iris, limbus_edge = locate(views[1], iris, LIMBUS, reach)
    return Outline(pupil, iris, pupil_edge, limbus_edge)


def _best(outlines: list[Outline], view: np.ndarray) -> Outline:
    """Of those that could be an eye in `view`, the likeliest."""
    height, width = view.shape
    eyes = [one for one in outlines if one.is_nested and one.iris.r > hough.SMALLEST_IRIS]
    eyes = [one for one in eyes if 0 < one.iris.x < width and 0 < one.iris.y < height]
    if not eyes:
        raise NoEyeFound("no eye found: the picture has no pupil inside an iris")

    def lightness(points: Points) -> float:
        """The share of the view that is darker than these points."""
        return float(np.mean(view[::2, ::2] < np.median(sample(view, points))))

    def merit(one: Outline) -> float:
        # An iris with a faint pupil can pass for a pupil, a pupil with a reflection for an iris, and a ring of
        # pigment for the limbus. But an iris is not the lightest thing in the picture, and the sclera nearly is.
        ring = lightness(one.pupil.points(SIDES, (1 + one.iris.r / one.pupil.r) / 2))
        sclera = lightness(one.iris.points(SIDES, 1.12))
        unlikely = ring > max(0.75, sclera) or one.pupil.r < 0.18 * one.iris.r
        edges = min(one.pupil_edge, one.limbus_edge) + one.pupil_edge + one.limbus_edge
        return edges + 0.6 * (sclera - unlikely)

    return max(eyes, key=merit)
