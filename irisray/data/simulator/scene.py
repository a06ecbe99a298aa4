"""How an eye and its surroundings look at any points: a photo asks for a grid of them, a strip for a ring."""

from dataclasses import dataclass

import cv2
import numpy as np

from irisray.data.simulator import strokes
from irisray.data.simulator.anatomy import Anatomy
from irisray.data.simulator.fields import bump, field, ramp
from irisray.data.simulator.pose import Pose
from irisray.eye.geometry import Points, sample
from irisray.eye.strip import COLUMNS, REACH, ROWS

# Red, green and blue from no melanin to the most, and the other tissues in each spectrum.
IRIS_COLOURS = np.array([[98, 122, 138], [104, 116, 104], [116, 98, 50], [98, 52, 26], [52, 30, 24]], np.float32)
PALETTE = np.array([np.interp(np.linspace(0, 4, 256), range(5), plane) for plane in IRIS_COLOURS.T], np.float32)
PALE_SKIN, DARK_SKIN = np.array([228, 182, 160]), np.array([125, 82, 62])
VIS = {"pupil": (24, 34, 42), "sclera": (222, 220, 218), "lash": (30, 22, 20), "vessel": (200, 110, 110)}
GLINT = 300
NIR = {"pupil": (18,), "sclera": (150,), "lash": (45,), "vessel": (135,)}


@dataclass
class Scene:
    """A point's colour is `gain * texture + offset`, with the iris's texture read at `place`.

    All of these vary more slowly than the texture, so a strip can compute them at half size.
    """

    gain: np.ndarray
    offset: np.ndarray
    place: Points
    in_sight: np.ndarray
    lids: np.ndarray  # This and the next two say how much of each point they hide.
    lashes: np.ndarray
    glints: np.ndarray
    mirrored: np.ndarray | float = 0.0  # The lashes' reflection.

    def cover(self, colour: np.ndarray, opacity: np.ndarray) -> None:
        self.dim(1 - opacity)
        self.offset += colour * opacity

    def dim(self, light: np.ndarray) -> None:
        self.gain *= light
        self.offset *= light


def light_scene(
    eye: Anatomy, pose: Pose, points: Points, rng: np.random.Generator, detail: float, whole: bool
) -> Scene:
    """Points are in iris radii from the iris's centre, and strokes are drawn at `detail` pixels a radius.

    Unless `whole`, what no strip would show is left out: green, blue, vessels, pores and the lower lashes.
    """
    x, y = points
    visible = pose.spectrum == "vis"
    channels = 3 if whole and visible else 1
    skin = PALE_SKIN + eye.skin * (DARK_SKIN - PALE_SKIN) if visible else (175 - 40 * eye.skin,)
    colours = (VIS if visible else NIR) | {"skin": skin}
    tissue = {name: np.asarray(colour, np.float32)[:channels, None, None] for name, colour in colours.items()}
    canvas = strokes.Canvas(points, detail)
    radius = np.sqrt(x * x + y * y)  # cv2.magnitude rounds by the array's address, which would break the seeds.
    depth, place = _on_iris(pose, points, rng)
    upper, lower = pose.lids
    below_upper = y - upper.at(x)
    opening = np.minimum(below_upper, lower.at(x) - y)
    lashes = canvas.draw(strokes.lashes(upper, canvas.span, -0.07, rng.uniform(-0.35, 0.25), rng))
    glints = canvas.draw(*strokes.highlights(pose, rng))

    if visible:
        pigment = sample(eye.pigment, place, cv2.BORDER_WRAP)
        gain = np.stack([cv2.LUT(pigment, plane) for plane in PALETTE[:channels]])
        gain *= 1 + 0.35 * y - 0.3 * ramp(radius, 0.85, 1.0)  # The cornea gathers light on the far side.
    else:
        gain = (112 - 14 * eye.melanin - 10 * ramp(radius, 0.7, 1.0))[None]
    in_sight = (depth > 0) & (radius < 1) & (opening > 0) & (lashes < 0.3) & (glints < 0.1)
    scene = Scene(gain, np.zeros_like(gain), place, in_sight, ramp(opening, 0.02, -0.02), lashes, glints)
    scene.cover(tissue["pupil"], ramp(depth, 0.02, -0.02))
    if visible:
        scene.mirrored = canvas.draw(strokes.mirrored_lashes(upper, rng))
        scene.dim(1 - 0.4 * scene.mirrored)
        scene.offset += _nose(points, rng)

    sclera = tissue["sclera"]
    skin = tissue["skin"] * (1 - 0.55 * bump(below_upper + 0.06, 0.2) * bump(x, 2.8))
    if whole:
        sclera = sclera + (tissue["vessel"] - sclera) * 0.5 * canvas.draw(strokes.vessels(eye))
        crease = bump(below_upper + 0.3 + 0.3 * eye.droop, 0.16) * bump(x, 3.0)
        skin *= 1 - 0.25 * crease + 0.025 * field(rng, 100, 90, x.shape) + 0.03 * field(rng, 9, 6, x.shape)
        lashes = np.maximum(lashes, canvas.draw(strokes.lashes(lower, canvas.span, 0.14, 0.3, rng)) * 0.7)
    soft = 0.045 if visible else 0.07
    scene.cover(sclera, ramp(radius, 1 - soft, 1 + soft))
    scene.dim(1 - rng.uniform(0.15, 0.5) * ramp(below_upper, 0.35, 0))
    scene.cover(skin, scene.lids)
    scene.cover(tissue["lash"], 0.9 * lashes)
    scene.dim(pose.exposure * (1 - 0.025 * radius * radius + rng.normal(0, 0.05) * x))
    scene.offset += GLINT * glints
    return scene


def _on_iris(pose: Pose, points: Points, rng: np.random.Generator) -> tuple[np.ndarray, Points]:
    """Each point's depth from pupil (0) to limbus (1), and the place in the eye's maps that lies there."""
    pupil = pose.pupil
    x, y = points[0] - pupil.x, points[1] - pupil.y
    distance, angle = cv2.cartToPolar(x, y)
    edge = pupil.radius_at(angle)
    limbus = REACH[pose.spectrum] - (pupil.x * x + pupil.y * y) / (distance + 1e-6)
    depth = (distance - edge) / (limbus - edge)
    inside = depth.clip(0, 1)
    column = (angle - pose.rotation) * (COLUMNS / (2 * np.pi))
    # Tissue doesn't stretch evenly: it also slides a little along both axes.
    coarse = (column / 8, inside * 7)
    slide, bulge = (sample(field(rng, 2, 10, (8, COLUMNS // 8)), coarse, cv2.BORDER_WRAP) for _ in range(2))
    row = inside - 4 * inside * (1 - inside) * (pose.stretch + 0.009 * bulge)
    return depth, (column + 0.5 * slide, row * (ROWS - 1))


def _nose(points: Points, rng: np.random.Generator) -> np.ndarray:
    """The faint, sharp-edged reflection of the nose on one side of the cornea."""
    across = rng.uniform(0.7, 0.9) * (1 if rng.random() < 0.5 else -1)
    return rng.uniform(0, 16) * ramp(across * points[0] + 0.5 * points[1], 0.62, 0.66)
