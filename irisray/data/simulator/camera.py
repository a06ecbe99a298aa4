"""Picture a simulated eye: a whole photo with its ground truth, or just the strip that it would give."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from irisray.data.simulator.anatomy import Anatomy
from irisray.data.simulator.pose import IRIS, Pose, strike_pose
from irisray.data.simulator.scene import Scene, light_scene
from irisray.eye.geometry import Circle, Points, sample
from irisray.eye.photo import SPECTRA, Spectrum
from irisray.eye.strip import COLUMNS, ROWS, Strip, between_lids, sheet, without_outliers

WIDTH, HEIGHT = 640, 480
STRIP_COLUMNS = np.tile(np.arange(COLUMNS, dtype=np.float32), (ROWS, 1))


@dataclass(frozen=True)
class SimulatedPhoto:
    """Pixels and their ground truth."""

    pixels: np.ndarray
    mask: np.ndarray  # True where the iris is in plain sight.
    pupil: Circle
    iris: Circle
    rotation: float  # Clockwise, in radians.


def take_photo(eye: Anatomy, spectrum: Spectrum, shot: int) -> SimulatedPhoto:
    """A 640x480 photo, grey in NIR and RGB in VIS. Each `shot` is another occasion."""
    rng, pose = _occasion(eye, spectrum, shot)
    iris = Circle(WIDTH / 2 + rng.uniform(-60, 60), HEIGHT / 2 + rng.uniform(-35, 35), rng.uniform(105, 140))
    scene = light_scene(eye, pose, iris.grid(HEIGHT, WIDTH), rng, detail=iris.r, whole=True)
    pixels = develop(eye, pose, scene, iris.r, rng)
    return SimulatedPhoto(pixels, scene.in_sight, pose.pupil.placed_in(iris), iris, pose.rotation)


def develop(eye: Anatomy, pose: Pose, scene: Scene, radius: float, rng: np.random.Generator) -> np.ndarray:
    """The 8-bit picture of a scene whose iris has a radius of so many pixels."""
    planes = scene.gain * _texture(eye, pose.spectrum, scene.place) + scene.offset
    blur = pose.blur * radius
    pixels = np.dstack([_expose(plane, blur, blur, pose.noise, rng) for plane in planes])
    return np.rint(pixels).astype(np.uint8).squeeze()


def take_strip(eye: Anatomy, spectrum: Spectrum, shot: int) -> Strip:
    """The strip of that same occasion, without its photo, and with a segmenter's small errors."""
    rng, pose = _occasion(eye, spectrum, shot)
    points = sheet(_misplaced(pose.pupil, 0.003, rng), _misplaced(IRIS, 0.008, rng), spectrum)
    scene = light_scene(eye, pose, (_halve(points[0]), _halve(points[1])), rng, detail=56, whole=False)
    # Columns wrap round, so it is their small drift from the strip's own that can be interpolated.
    drift = scene.place[0] - _halve(STRIP_COLUMNS)
    drift -= COLUMNS * np.rint(drift / COLUMNS)
    place = (STRIP_COLUMNS + _double(drift), _double(scene.place[1]))
    plane = _double(scene.gain[0]) * _texture(eye, spectrum, place) + _double(scene.offset[0])
    ring = 1 - pose.pupil.r
    along, across = pose.blur * COLUMNS / (2 * np.pi * (1 - ring / 2)), pose.blur * ROWS / ring
    pixels = _expose(plane, along, across, 0.7 * pose.noise, rng)  # Unwrapping averages neighbours' noise.
    upper, lower = (replace(lid, height=lid.height + rng.normal(0, 0.04)) for lid in pose.lids)
    return Strip(pixels, without_outliers(pixels, between_lids(points, IRIS, (upper, lower))), spectrum)


def _occasion(eye: Anatomy, spectrum: Spectrum, shot: int) -> tuple[np.random.Generator, Pose]:
    rng = np.random.default_rng([*eye.key, 1 + SPECTRA.index(spectrum), shot])
    return rng, strike_pose(eye, spectrum, rng)


def _misplaced(circle: Circle, error: float, rng: np.random.Generator) -> Circle:
    x, y, r, *oval = (error * rng.standard_normal(5)).tolist()
    waves = tuple(np.add(circle.waves or 0.0, oval).tolist())
    return Circle(circle.x + x, circle.y + y, circle.r + r, waves)


def _texture(eye: Anatomy, spectrum: Spectrum, place: Points) -> np.ndarray:
    return np.exp(sample(eye.texture[spectrum], place, cv2.BORDER_WRAP))


def _halve(plane: np.ndarray) -> np.ndarray:
    return cv2.resize(plane, (COLUMNS // 2, ROWS // 2), interpolation=cv2.INTER_AREA)


def _double(plane: np.ndarray) -> np.ndarray:
    return cv2.resize(plane, (COLUMNS, ROWS), interpolation=cv2.INTER_LINEAR)


def _expose(plane: np.ndarray, along: float, across: float, noise: float, rng: np.random.Generator) -> np.ndarray:
    """Defocus, sensor noise and saturation."""
    blurred = cv2.GaussianBlur(plane, (0, 0), sigmaX=along, sigmaY=across)
    grain = rng.random(plane.shape, dtype=np.float32) - np.float32(0.5)
    return (blurred + grain * np.float32(noise * 12**0.5)).clip(0, 255)
