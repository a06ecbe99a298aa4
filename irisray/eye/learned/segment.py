"""Find each iris on a thumbnail, and trace it on a close-up."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from irisray.errors import NO_EYE, NoEyeFound
from irisray.eye.geometry import Circle, glimpse, harmonics, sample, turn
from irisray.eye.learned import settings as sizes
from irisray.eye.outline import MARGIN, Outline, are_fellows, cut_around, is_nested

Network = Callable[[np.ndarray], np.ndarray]  # From a picture to (rows, columns, planes).
THUMBNAIL_PIXELS = 128 * 96
SMALLEST_IRIS = 32  # Its radius in the photo. Thumbnails grow until it would show.
PLAIN_RADIUS = 7  # In a thumbnail: where one eye is this large, its fellow can't be too small to find.
LEAST_PRESENCE = 0.2
MOST_CANDIDATES = 6
LEAST_CERTAINTY = 0.35
SURE = 0.55  # Below this certainty, the search goes on for a better outline.
DILATIONS = (0.1, 0.85)
PASSES = 4
SETTLED = 0.07  # In iris radii: a close-up that was further off is taken again.
RAYS = turn(48)
STRETCHES = np.linspace(0, 2, 41, dtype=np.float32)[:, None]
PUPIL_WAVES, LIMBUS_WAVES = 4, 2


@dataclass(frozen=True)
class EyeFinder:
    locator: Network
    tracer: Network

    def __call__(self, photo: np.ndarray) -> list[Outline]:
        """Larger thumbnails are searched only while a small eye could have been missed."""
        eyes: list[Outline] = []
        for scale in _scales(photo):
            for rough in self._candidates(photo, scale):
                if not _overlaps(rough, _sure(eyes)) and (eye := self._trace(photo, rough)):
                    eyes = _distinct([*eyes, eye])
            if len(_sure(eyes)) > 1 or any(eye.iris.r * scale > PLAIN_RADIUS for eye in _sure(eyes)):
                break
        if not eyes:
            raise NoEyeFound(NO_EYE)
        # Beside a clear eye, a doubtful one counts only if it is of a size to be its fellow.
        return [eye for eye in eyes if eye.certainty > SURE or are_fellows(eyes[0], eye)]

    def _candidates(self, photo: np.ndarray, scale: float) -> Iterator[Circle]:
        """The cells round each peak of presence vote on its centre and radius."""
        thumbnail = glimpse(photo, scale)
        rows, columns = (math.ceil(side / sizes.LOCATOR_CELL) for side in thumbnail.shape[:2])
        cells = self.locator(thumbnail)[:rows, :columns].reshape(-1, 4)
        y, x = (np.indices((rows, columns)).reshape(2, -1) + 0.5) * sizes.LOCATOR_CELL - 0.5
        presence, radius = _sigmoid(cells[:, 0]), sizes.TYPICAL_RADIUS * np.exp(cells[:, 3].clip(-2, 2))
        votes = np.stack([x + cells[:, 1] * radius, y + cells[:, 2] * radius, radius], axis=1)
        for _ in range(MOST_CANDIDATES):
            best = presence.argmax()
            if presence[best] < LEAST_PRESENCE:
                return
            apart = np.hypot(x - votes[best, 0], y - votes[best, 1]) / radius[best]
            apart[best] = 0
            yield Circle(*np.average(votes, axis=0, weights=presence * (apart < 0.5)).tolist()).moved(1 / scale)
            presence[apart < 1.2] = 0

    def _trace(self, photo: np.ndarray, iris: Circle) -> Outline | None:
        for _ in range(PASSES):
            if not (0 < iris.x < photo.shape[1] - 1 and 0 < iris.y < photo.shape[0] - 1 and iris.r > 8):
                return None
            picture, frame = _close_up(photo, iris)
            if not (eye := _read_planes(self.tracer(picture), frame)):
                return None
            miss, iris = max(abs(eye.iris.x - iris.x), abs(eye.iris.y - iris.y), abs(eye.iris.r - iris.r)), eye.iris
            if miss < SETTLED * iris.r:
                return eye if eye.certainty > LEAST_CERTAINTY and is_nested(eye.pupil, iris, DILATIONS) else None
        return None


def _scales(photo: np.ndarray) -> Iterator[float]:
    scale, finest = (
        math.sqrt(THUMBNAIL_PIXELS / (photo.shape[0] * photo.shape[1])),
        sizes.LOCATOR_RADII[0] / SMALLEST_IRIS,
    )
    yield scale
    while scale < finest:
        yield (scale := min(2.5 * scale, finest))


def _sure(eyes: list[Outline]) -> list[Outline]:
    return [eye for eye in eyes if eye.certainty > SURE]


def _distinct(eyes: list[Outline]) -> list[Outline]:
    """Of outlines that overlap, the most certain."""
    kept: list[Outline] = []
    for eye in sorted(eyes, key=lambda one: -one.certainty):
        if not _overlaps(eye.iris, kept):
            kept.append(eye)
    return kept


def _overlaps(iris: Circle, eyes: list[Outline]) -> bool:
    return any(math.hypot(iris.x - eye.iris.x, iris.y - eye.iris.y) < max(iris.r, eye.iris.r) for eye in eyes)


def _close_up(photo: np.ndarray, iris: Circle) -> tuple[np.ndarray, Circle]:
    """What the tracer sees, and where its middle lies in the photo. It is cut at whole pixels, to stay sharp."""
    window, left, top = cut_around(photo, iris, MARGIN + 0.05)
    scale = sizes.CLOSE_UP / (2 * MARGIN * iris.r)
    inside = iris.moved(scale, left, top)
    frame = Circle(math.floor(inside.x) + 0.5, math.floor(inside.y) + 0.5, inside.r)
    picture = cv2.getRectSubPix(glimpse(window, scale), (sizes.CLOSE_UP, sizes.CLOSE_UP), (frame.x, frame.y))
    return picture, frame.moved(1 / scale).moved(1, -left, -top)


def _read_planes(logits: np.ndarray, frame: Circle) -> Outline | None:
    planes, side = _sigmoid(logits), len(logits)
    radius = side / (2 * MARGIN)
    fitted = [_fit(planes[..., plane].copy(), waves) for plane, waves in enumerate((PUPIL_WAVES, LIMBUS_WAVES))]
    if not (fitted[0] and fitted[1]):
        return None
    pupil, iris = (circle.moved(1, (side - 1) / 2, (side - 1) / 2) for circle, _ in (fitted[0], fitted[1]))
    pupil, iris = (replace(one, x=one.x / radius, y=one.y / radius, r=one.r / radius) for one in (pupil, iris))
    # A sure answer goes from 1 to 0 over EDGE_WIDTH. One that hedges, or that is no smooth curve, takes longer.
    certainty = min(1.0, sizes.EDGE_WIDTH * radius / max(fitted[0][1], fitted[1][1]))
    return Outline(pupil.placed_in(frame), iris.placed_in(frame), planes[..., 2:].copy(), frame, certainty)


def _fit(disc: np.ndarray, waves: int) -> tuple[Circle, float] | None:
    """The smooth curve round a disc of probabilities, and its vagueness in pixels."""
    moments = cv2.moments(np.where(disc > 0.5, disc, 0))
    if moments["m00"] < 4:
        return None
    rough = Circle(moments["m10"] / moments["m00"], moments["m01"] / moments["m00"], math.sqrt(moments["m00"] / np.pi))
    rays, step = sample(disc, rough.points(RAYS, STRETCHES), cv2.BORDER_CONSTANT), float(STRETCHES[1, 0])
    reach, vague = (rays.sum(axis=0) - 0.5) * step - 1, (rays * (1 - rays)).sum(axis=0) * step
    trust = 1 / vague.clip(1e-3)
    circle = rough.bent(np.linalg.lstsq((harmonics(len(RAYS), 3 + waves) * trust).T, reach * trust)[0])
    misfit = np.abs(circle.distance_past(rough.points(RAYS, 1 + reach[None])))
    return circle, float(vague.mean() * rough.r + misfit.mean())


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * logits))
