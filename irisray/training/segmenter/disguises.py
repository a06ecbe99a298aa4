"""Make one labelled eye look like another person's through another camera, keeping its labels true."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from irisray.data.simulator.fields import field, ramp
from irisray.data.simulator.scene import DARK_SKIN, PALE_SKIN, PALETTE
from irisray.eye.geometry import Points
from irisray.eye.outline import LASHES, LIDS, REFLECTIONS

Random = np.random.Generator


@dataclass
class View:
    """Planes come first, and lengths are in iris radii."""

    pixels: np.ndarray  # Red, green and blue, about 0 to 255.
    cover: np.ndarray  # Lids, lashes and reflections, from 0 to 1.
    known: np.ndarray  # How far each of those can be trusted.
    points: Points  # From the iris's centre, with y down the face.
    past_pupil: np.ndarray
    past_limbus: np.ndarray
    radius: float  # Of the iris, in pixels.

    @cached_property
    def pupil(self) -> np.ndarray:
        return ramp(self.past_pupil, 0.022, -0.022) * (1 - self.cover[LIDS])

    @cached_property
    def disc(self) -> np.ndarray:
        return ramp(self.past_limbus, 0.05, -0.05) * (1 - self.cover[LIDS])

    @cached_property
    def ring(self) -> np.ndarray:
        return np.asarray((self.disc - self.pupil).clip(0, 1))

    def mean(self, region: np.ndarray) -> np.ndarray:
        weights = (region * (1 - self.cover[REFLECTIONS])).ravel()
        return np.asarray((self.pixels.reshape(3, -1) @ weights + 1) / (weights.sum() + 0.01)).clip(1)

    def tint(self, region: np.ndarray, gain: np.ndarray | float) -> None:
        self.pixels *= 1 + _planes(gain - 1) * (region * (1 - self.cover[REFLECTIONS]))

    def recolour(self, region: np.ndarray, colour: np.ndarray) -> None:
        """A lighter neighbour's share of an edge pixel is left alone, or a halo would give the edge away."""
        mean = self.mean(region)
        own = np.minimum(self.pixels, _planes(1.3 * mean))
        self.pixels += own * _planes((colour / mean).clip(0.05, 8) - 1) * (region * (1 - self.cover[REFLECTIONS]))

    def paint(self, opacity: np.ndarray, colour: np.ndarray | float) -> None:
        self.pixels += (_planes(colour) - self.pixels) * opacity

    def label(self, plane: int, hidden: np.ndarray) -> None:
        self.cover[plane], self.known[plane] = (
            np.maximum(self.cover[plane], hidden),
            np.maximum(self.known[plane], hidden),
        )


def disguise(view: View, coloured: bool, rng: Random) -> None:
    """`coloured` says whether the picture is, or is to become, a colour one."""
    if coloured and np.array_equal(view.pixels[0], view.pixels[2]):
        _add_colour(view, rng)
    for change, chance in (
        (_other_iris, 0.4),
        (_rings, 0.35),
        (_other_pupil, 0.45),
        (_other_sclera, 0.4),
        (_lid_shadow, 0.5),
        (_veil, 0.4),
        (_glare, 0.5),
        (_glasses, 0.08),
        (_black_frame, 0.06),
        (_flat_border, 0.15),
    ):
        if rng.random() < chance:
            change(view, rng)


def photograph(pixels: np.ndarray, coloured: bool, rng: Random) -> np.ndarray:
    """Uneven light, exposure, white balance, focus and noise, ending in an 8-bit RGB or grey picture."""
    uniform, shape = rng.uniform, pixels.shape[1:]
    if not coloured:
        pixels = np.einsum("c,chw->hw", rng.dirichlet([1.2, 1.2, 0.4]).astype(np.float32), pixels)[None]
    elif rng.random() < 0.6:
        grey = pixels.mean(axis=0)
        pixels = (grey + (pixels - grey) * uniform(0.4, 1.3)) * _planes(np.exp(rng.normal(0, 0.12, 3)))
    light = np.exp(rng.normal(-0.05, 0.25) + uniform(0, 0.2) * field(rng, 3, 5, (shape[0], shape[1])))
    pixels = 255 * ((pixels * light + rng.exponential(5) - 3) / 255).clip(1e-3, 1.5) ** float(
        np.exp(rng.normal(0, 0.2))
    )
    picture = cv2.merge(list(pixels.astype(np.float32)))
    if rng.random() < 0.35:
        picture = cv2.GaussianBlur(picture, (0, 0), 0.4 + rng.exponential(0.5))
    picture += (rng.random(picture.shape, np.float32) - 0.5) * np.float32(rng.exponential(3))
    return cv2.convertScaleAbs(np.maximum(picture, 0))


def paint_as_iso(view: View, picture: np.ndarray) -> np.ndarray:
    """ISO/IEC 19794-6's masked image, of a grey picture: lids at 128 and sclera at 200."""
    painted = picture + (200 - picture.astype(np.float32)) * ramp(view.past_limbus, 0.0, 0.1)
    view.cover[1:] *= view.disc
    return cv2.convertScaleAbs(painted + (128 - painted) * view.cover[LIDS])


def _add_colour(view: View, rng: Random) -> None:
    skin = PALE_SKIN + rng.random() * (DARK_SKIN - PALE_SKIN)
    sclera = 1 - view.disc - view.cover[LIDS]
    view.recolour(view.cover[LIDS], skin * rng.uniform(0.7, 1))
    view.recolour(sclera, np.array([215, 208, 205]) * rng.uniform(0.7, 1.1))
    _other_iris(view, rng)


def _other_iris(view: View, rng: Random) -> None:
    view.recolour(view.ring, PALETTE[:, rng.integers(256)] * np.exp(rng.normal(0, 0.25) + rng.normal(0, 0.1, 3)))


def _rings(view: View, rng: Random) -> None:
    """Rings of pigment, a dark limbal ring and a pale arcus all look like boundaries."""
    depth = (view.past_pupil / np.maximum(view.past_pupil - view.past_limbus, 0.05)).clip(0, 1)
    depth += 0.03 * field(rng, 14, 16, depth.shape)
    start = rng.uniform(0.15, 0.85)
    zone = ramp(depth, start, start + rng.choice([-1, 1]) * rng.uniform(0.06, 0.4))
    view.tint(view.ring * zone, np.exp(rng.normal(0, 0.3) + rng.normal(0, 0.15, 3)))
    view.tint(view.ring * field(rng, 30, 32, depth.shape).clip(-2, 2), 1 + rng.uniform(0, 0.13))


def _other_pupil(view: View, rng: Random) -> None:
    kind, iris = rng.random(), view.mean(view.ring * (view.past_pupil < 0.2))
    if kind < 0.15:
        colour = np.array([rng.uniform(120, 255), *rng.uniform(0.5, 1.5, 2) * rng.uniform(20, 80)])  # Red-eye.
    elif kind < 0.22:
        colour = iris * rng.uniform(1.2, 2.2)  # Lit along the camera's axis.
    elif kind < 0.7:
        colour = (iris + (iris.mean() - iris) * rng.random()) * rng.uniform(0.6, 0.95)  # Hardly darker than the iris.
    else:
        colour = rng.uniform(2, 22) * np.exp(rng.normal(0, 0.2, 3))
    view.pixels += _planes(colour - view.mean(view.pupil)) * (view.pupil * (1 - 0.5 * view.cover[LASHES]))


def _other_sclera(view: View, rng: Random) -> None:
    """In NIR the sclera can be hardly lighter than the iris, and skin can be any shade."""
    sclera = ramp(view.past_limbus, -(soft := rng.uniform(0.04, 0.12)), soft) * (1 - view.cover[LIDS])
    contrast = max(view.mean(sclera).mean() / view.mean(view.ring).mean(), 1.0)
    view.tint(sclera, contrast ** -rng.uniform(0, 0.75) * np.exp(rng.normal(0, 0.03, 3)))
    view.tint(view.cover[LIDS], np.exp(rng.normal(-0.1, 0.3) + rng.normal(0, 0.05, 3)))


def _lid_shadow(view: View, rng: Random) -> None:
    x, y = view.points
    upper = cv2.GaussianBlur(view.cover[LIDS] * (y < 0.3), (0, 0), view.radius * rng.uniform(0.04, 0.16))
    view.tint(np.minimum(4 * upper * (1 - upper) + rng.random() * upper, 1), rng.uniform(0.25, 0.9))
    view.tint(view.disc * ramp(y + rng.normal(0, 0.3) * x, 0.5, -0.9), rng.uniform(0.4, 1))


def _veil(view: View, rng: Random) -> None:
    """The room, mirrored faintly in the cornea."""
    shapes = field(rng, rng.uniform(5, 16), rng.uniform(5, 16), view.disc.shape)
    veil = ramp(shapes, edge := rng.uniform(0, 1.2), edge + rng.uniform(0.1, 1)) * view.disc
    strength = rng.exponential(14)
    view.pixels += _planes(strength * np.array([rng.uniform(0.6, 1), 0.9, 1])) * veil
    view.label(REFLECTIONS, veil * float(np.clip(strength / view.mean(view.ring).mean() - 0.4, 0, 1)))


def _glare(view: View, rng: Random) -> None:
    """Lamps, rings of lamps, windows, and the large patches that glasses give."""
    x, y = view.points
    for _ in range(rng.integers(1, 4)):
        kind, (across, down) = rng.random(), rng.normal(0, 0.38, 2).tolist()
        size = rng.uniform(0.1, 0.4) if kind < 0.2 else rng.uniform(0.03, 0.13)
        u, v = np.abs(x - across) / size, np.abs(y - down) / (size * rng.uniform(0.6, 1.4))
        reach = np.maximum(u, v) if rng.random() < 0.3 else np.sqrt(u * u + v * v)
        if kind > 0.8:
            lamps = np.cos(int(rng.integers(5, 11)) * np.arctan2(y - down / 4, x - across / 4)) * rng.random()
            apart = np.sqrt((x - across / 4) ** 2 + (y - down / 4) ** 2) - rng.uniform(0.08, 0.25)
            reach = np.abs(apart) / 0.03 + 1.5 * np.maximum(lamps, 0)
        elif kind > 0.55:
            bloom = np.exp(-np.sqrt(u * u + v * v) * size / rng.uniform(0.06, 0.2))
            view.pixels += _planes(rng.uniform(30, 150) * np.array([1, 0.85, 0.85])) * bloom
        glare = ramp(reach, 1 + rng.uniform(0.2, 0.9), 0.8) ** 2
        view.paint(glare * rng.uniform(0.6, 1), rng.uniform(200, 330) * np.exp(rng.normal(0, 0.08, 3)))
        view.label(REFLECTIONS, np.minimum(4 * glare, 1))


def _glasses(view: View, rng: Random) -> None:
    x, y = view.points
    across, down, wide, high = rng.normal([0, 0.3, 3.2, 2.1], [0.6, 0.3, 0.4, 0.3]).tolist()
    lens = np.sqrt(np.sqrt(np.square(np.square((x - across) / wide)) + np.square(np.square((y - down) / high))))
    rim = ramp(np.abs(lens - 1), width := rng.uniform(0.03, 0.12), 0.7 * width) * (view.past_limbus > 0)
    view.paint(rim, rng.uniform(5, 200))
    view.label(LIDS, rim)


def _black_frame(view: View, rng: Random) -> None:
    x, y = view.points
    (across, down), size = rng.normal(0, 0.05, 2).tolist(), rng.uniform(1.08, 1.45)
    frame = ramp(np.sqrt((x - across) ** 2 + (y - down) ** 2), size, size + 0.03)
    view.paint(frame, 0.0)
    view.known *= 1 - frame


def _flat_border(view: View, rng: Random) -> None:
    """A close crop that was pasted on a plain page."""
    x, y = view.points
    left, right, top, bottom = (rng.uniform(0.85, 1.4, 4) + rng.exponential(0.35, 4) * [2, 2, 1, 1]).tolist()
    border = ramp(np.maximum(np.maximum(-x - left, x - right), np.maximum(-y - top, y - bottom)), 0, 1 / view.radius)
    view.paint(border, rng.choice([0, 128, 255, rng.uniform(0, 255)]))
    view.cover *= 1 - border
    view.label(LIDS, border)


def _planes(colour: np.ndarray | float) -> np.ndarray:
    return np.asarray(colour, np.float32).reshape(-1, 1, 1)
