"""Batches for the locator and the tracer. A batch depends only on its number, so resuming needs no state."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from irisray.data.simulator import RESERVED_SEED, make_eye
from irisray.data.simulator.fields import field, ramp
from irisray.data.simulator.hard_cases import Plate, take_plate
from irisray.eye.geometry import sample, shrink
from irisray.eye.learned import settings as sizes
from irisray.eye.learned.networks import standardised
from irisray.eye.outline import LIDS, MARGIN
from irisray.eye.photo import SPECTRA
from irisray.training.segmenter.clutter import clutter
from irisray.training.segmenter.disguises import Random, View, disguise, paint_as_iso, photograph

THUMBNAIL = 96
POOL = 768  # A batch draws from this many simulated plates.
USES = 16  # Of each one, about, before it leaves the pool.
Example = tuple[np.ndarray, np.ndarray, np.ndarray]  # A picture, its target planes, and their weights.


@dataclass(frozen=True)
class Examples:
    """Each group of real plates is drawn from equally often, so that a rare camera counts as much as a common one."""

    groups: Sequence[Sequence[Plate]]
    real_share: float

    def batch(self, seed: int, number: int, size: int) -> dict[str, list[np.ndarray]]:
        """Stacked examples for each network."""
        rng = np.random.default_rng([seed, number])

        def plate() -> Plate:
            if self.groups and rng.random() < self.real_share:
                group = self.groups[int(rng.integers(len(self.groups)))]
                return group[int(rng.integers(len(group)))]
            return _simulated(seed, 2 * size * number // USES + int(rng.integers(POOL)))

        makers = {"locator": thumbnail, "tracer": close_up}
        made = {name: [make(plate(), rng) for _ in range(size)] for name, make in makers.items()}
        return {name: [np.stack(part) for part in zip(*some, strict=True)] for name, some in made.items()}


def close_up(plate: Plate, rng: Random) -> Example:
    """What the tracer is given after a slightly wrong location, or now and then after a false one."""
    side, coloured = sizes.CLOSE_UP, _is_coloured(plate, rng)
    if rng.random() < 0.05:
        return _nothing(photograph(clutter(side, rng, centred=rng.random() < 0.6), coloured, rng))
    error = rng.choice([0.03, 0.03, 0.09])
    radius = side / 2 / MARGIN * math.exp(rng.uniform(-0.7, 0.3) if rng.random() < 0.08 else rng.normal(0, error))
    view, _ = _look(plate, side, side / 2 + rng.normal(0, error * radius, 2), radius, rng)
    disguise(view, coloured, rng)
    picture = _finish(view, view.pixels, coloured, rng)
    if plate.closed:
        return _nothing(picture)
    if rng.random() < 0.2:
        # The photo ends inside the close-up, whose border is then repeated.
        cuts = [int(rng.integers(side // 4)) * (rng.random() < 0.5) for _ in range(4)]
        kept = np.s_[cuts[0] : side - cuts[1], cuts[2] : side - cuts[3]]
        picture = cv2.copyMakeBorder(picture[kept], *cuts, cv2.BORDER_REPLICATE)  # type: ignore[call-overload]
    pupil, iris, *planes = (shrink(one, 0.5) for one in (view.past_pupil, view.past_limbus, *view.cover, *view.known))
    discs = [(1 - np.tanh(past / (2 * sizes.EDGE_WIDTH))) / 2 for past in (pupil, iris)]
    near, whole = ramp(iris, 0.3, 0.1), np.ones_like(iris)
    weights = [1.5 * whole, whole, planes[3] * (0.1 + 0.5 * near), 0.3 * planes[4] * near, 0.5 * planes[5] * near]
    return standardised(picture), np.stack([*discs, *planes[:3]]), np.stack(weights)


def thumbnail(plate: Plate, rng: Random) -> Example:
    """An eye of any size anywhere among other things, or those things alone."""
    side, coloured, cells = THUMBNAIL, _is_coloured(plate, rng), THUMBNAIL // sizes.LOCATOR_CELL
    targets, weights = np.zeros((2, 4, cells, cells), np.float32)
    weights[0] = 1
    if rng.random() < 0.15:
        return standardised(photograph(clutter(side, rng), coloured, rng)), targets, weights
    radius = math.exp(rng.uniform(*np.log(sizes.LOCATOR_RADII)))
    centre = rng.uniform(0.5 * radius, side - 0.5 * radius, 2)
    view, inside = _look(plate, side, centre, radius, rng)
    disguise(view, coloured, rng)
    pixels = view.pixels
    if inside.min() < 1 and rng.random() < 0.8:
        behind = clutter(side, rng)
        if rng.random() < 0.6:
            behind *= (view.mean(view.cover[LIDS]) / (behind.mean(axis=(1, 2)) + 1))[:, None, None]
            inside = ramp(cv2.GaussianBlur(inside, (0, 0), 0.3 * radius), 0.5, 1)
        pixels = behind + (pixels - behind) * inside
    if not plate.closed:
        axis = (np.arange(cells, dtype=np.float32) + 0.5) * sizes.LOCATOR_CELL - 0.5
        targets[1], targets[2] = (centre[0] - axis) / radius, (centre[1] - axis[:, None]) / radius
        targets[3] = math.log(radius / sizes.TYPICAL_RADIUS)
        apart = np.hypot(targets[1], targets[2]) / max(0.3, sizes.LOCATOR_CELL / radius)
        targets[0] = apart < 1
        # Every eye weighs the same, whatever its size. Cells that nearly hit it are neither right nor wrong.
        weights[0] = np.where(apart < 1, 20 / targets[0].sum(), apart > 1.7)
        weights[1:] = (apart < 1.5) * 100 / np.count_nonzero(apart < 1.5)
    return standardised(_finish(view, pixels, coloured, rng)), targets, weights


@lru_cache(POOL + 256)
def _simulated(seed: int, number: int) -> Plate:
    eye = make_eye(RESERVED_SEED + 1 + seed, number, number // 2 % 2)
    return take_plate(eye, SPECTRA[number % 2], np.random.default_rng([seed, number, 4]))


def _is_coloured(plate: Plate, rng: Random) -> bool:
    return rng.random() < (0.7 if plate.pixels.ndim == 3 else 0.25)


def _finish(view: View, pixels: np.ndarray, coloured: bool, rng: Random) -> np.ndarray:
    picture = photograph(pixels, coloured, rng)
    return paint_as_iso(view, picture) if not coloured and rng.random() < 0.06 else picture


def _nothing(picture: np.ndarray) -> Example:
    targets, weights = np.zeros((2, len(sizes.PLANES), sizes.CLOSE_UP // 2, sizes.CLOSE_UP // 2), np.float32)
    weights[:2] = 0.15
    return standardised(picture), targets, weights


def _look(plate: Plate, side: int, centre: np.ndarray, radius: float, rng: Random) -> tuple[View, np.ndarray]:
    """The plate turned, mirrored, slanted and bent, with its iris at `centre`. Also says where the plate reaches."""
    roll = rng.uniform(-np.pi, np.pi) if rng.random() < 0.1 else rng.normal(0, 0.17)
    oval, skew = rng.normal(0, rng.choice([0.015, 0.015, 0.06]), 2)
    turn = np.array([[math.cos(roll), -math.sin(roll)], [math.sin(roll), math.cos(roll)]]) * [rng.choice([-1, 1]), 1]
    matrix = (np.array([[1 + oval, skew], [skew, 1 - oval]]) @ turn / radius).astype(np.float32)
    across, down = np.arange(side, dtype=np.float32) - centre.astype(np.float32)[:, None]
    x, y = (row[0] * across + row[1] * down[:, None] + 0.005 * field(rng, 4, 5, (side, side)) for row in matrix)

    scale = min(1.0, 1.3 * radius / plate.iris.r)
    iris, pupil = plate.iris.moved(scale), plate.pupil.moved(scale)
    points = (iris.x + iris.r * x, iris.y + iris.r * y)

    def planes(picture: np.ndarray) -> np.ndarray:
        seen = sample(shrink(picture, scale), points).reshape(side, side, -1)
        return np.broadcast_to(seen, (side, side, 3)).transpose(2, 0, 1).astype(np.float32, order="C")

    cover = planes(plate.cover) / 255
    known = np.ones_like(cover) if plate.doubt is None else 1 - planes(plate.doubt) / 255
    height, width = (length * scale - 1 for length in plate.pixels.shape[:2])
    inside = (points[0] >= 0) & (points[1] >= 0) & (points[0] <= width) & (points[1] <= height)
    past_pupil, past_limbus = (circle.distance_past(points) / iris.r for circle in (pupil, iris))
    return View(planes(plate.pixels), cover, known, (x, y), past_pupil, past_limbus, radius), inside.astype(np.float32)
