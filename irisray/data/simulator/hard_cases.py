"""Small pictures of eyes in far more varied poses than an enrolment camera meets, with their whole truth."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from irisray.data.simulator import strokes
from irisray.data.simulator.anatomy import Anatomy
from irisray.data.simulator.camera import develop
from irisray.data.simulator.fields import bump, field, ramp
from irisray.data.simulator.pose import Pose, strike_pose
from irisray.data.simulator.scene import GLINT, Scene, light_scene
from irisray.eye.geometry import Circle, Lid, Points
from irisray.eye.photo import Spectrum

RADIUS = 54
WIDTH, HEIGHT = 288, 216


@dataclass(frozen=True)
class Plate:
    """A labelled picture. `cover` holds how much lids, lashes and reflections hide each pixel, from 0 to 255."""

    pixels: np.ndarray
    pupil: Circle
    iris: Circle
    cover: np.ndarray
    doubt: np.ndarray | None = None  # Like `cover`: where its labels aren't known.
    closed: bool = False


def take_plate(eye: Anatomy, spectrum: Spectrum, rng: np.random.Generator) -> Plate:
    """Any gaze, pupil and lids, from staring to closed, with heavy lashes, brows and wrinkles."""
    closed = rng.random() < 0.04
    pose = _any_pose(eye, spectrum, closed, rng)
    iris = Circle(WIDTH / 2, HEIGHT / 2 + 8, RADIUS)
    points = iris.grid(HEIGHT, WIDTH)
    scene = light_scene(eye, pose, points, rng, detail=RADIUS, whole=True)
    if rng.random() < 0.4:  # A glint must not be the only way to find a pupil.
        scene.offset -= GLINT * scene.glints
        scene.glints *= 0
    lashes = np.maximum(scene.lashes, _surround(scene, pose, points, rng))
    planes = (scene.lids, 2.5 * np.maximum(lashes, 0.5 * scene.mirrored * (np.hypot(*points) < 1)), 4 * scene.glints)
    cover = np.dstack([cv2.convertScaleAbs(plane, alpha=255) for plane in planes])
    return Plate(develop(eye, pose, scene, RADIUS, rng), pose.pupil.placed_in(iris), iris, cover, closed=closed)


def _any_pose(eye: Anatomy, spectrum: Spectrum, closed: bool, rng: np.random.Generator) -> Pose:
    uniform, normal = rng.uniform, rng.normal
    dilation = 0.14 + 0.66 * rng.beta(2, 2.6)
    x, y = normal(0, 0.055 * (1.15 - dilation), 2).tolist()
    waves = normal(0, [0.018, 0.018, 0.005, 0.005, 0.003, 0.003]) * rng.choice([1, 1, 1, 2.5])
    top = -rng.choice([uniform(0.1, 0.6), uniform(0.5, 0.95), uniform(0.5, 0.95), uniform(0.9, 1.5)])
    bottom = rng.choice([uniform(0.45, 0.9), uniform(0.8, 1.1), uniform(0.9, 1.5)])
    gaze, tilt = normal(0, 0.13), normal(0, 0.07)
    upper, lower = Lid(top, tilt + gaze, uniform(0.06, 0.33)), Lid(bottom, tilt - 0.7 * gaze, -uniform(0.04, 0.24))
    if closed:
        upper = Lid(uniform(0.1, 0.6), tilt, uniform(-0.15, 0.05))
        lower = replace(upper, height=upper.height + uniform(0, 0.08), bend=upper.bend - 0.02)
    pupil = Circle(x, y, dilation, tuple(waves.tolist()))
    return replace(strike_pose(eye, spectrum, rng), pupil=pupil, lids=(upper, lower))


def _surround(scene: Scene, pose: Pose, points: Points, rng: np.random.Generator) -> np.ndarray:
    """Paint the lids' rims, wrinkles, a brow and more lashes. Returns how much those lashes hide."""
    uniform, (x, y), (upper, lower) = rng.uniform, points, pose.lids
    canvas, above, below = strokes.Canvas(points, RADIUS), upper.at(x) - y, y - lower.at(x)

    def colour(red: float, green: float, blue: float) -> np.ndarray:
        return np.array([red, green, blue] if len(scene.gain) == 3 else [0.75 * red], np.float32)[:, None, None]

    wrinkles = field(rng, uniform(12, 45), uniform(5, 12), x.shape) + field(rng, 5, 6, x.shape)
    scene.dim(1 + uniform(0, 0.12) * wrinkles * scene.lids)
    brow = bump(above - uniform(0.8, 1.8), uniform(0.2, 0.5)) * (0.7 + 0.15 * field(rng, 50, 70, x.shape))
    scene.cover(colour(50, 35, 30), uniform(0, 1) * brow.clip(0, 1))
    for depth in (above, below):
        rim = ramp(depth, -0.02, 0.02) * ramp(depth, (width := uniform(0.04, 0.25)) + 0.1, width)
        scene.cover(colour(*uniform(0.3, 1.1) * np.array([220, 145, 135])), uniform(0, 0.9) * rim)

    root, length = -uniform(0.02, 0.2), uniform(-0.6, 0.55)
    tufts = [strokes.lashes(upper, 2.4, root, length, rng) for _ in range(rng.integers(1, 4))]
    tufts = [tuft._replace(curves=tuft.curves[:: rng.integers(1, 4)]) for tuft in tufts]
    focus = float(rng.choice([0.3, uniform(0.5, 3)]))
    lashes = uniform(0.3, 1) * cv2.GaussianBlur(canvas.draw(*tufts), (0, 0), focus)
    scene.cover(colour(*uniform(0.3, 2.5) * np.array([30, 22, 20])), lashes)
    scene.offset += uniform(0, 150) * ramp(field(rng, 70, 90, x.shape), 1.5, 2.5) * ramp(wrinkles, 1, 2) * scene.lids
    return lashes
