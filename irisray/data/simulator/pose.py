"""What changes from one picture of an eye to the next."""

from dataclasses import dataclass

import numpy as np

from irisray.data.simulator.anatomy import Anatomy
from irisray.eye.geometry import Circle, Lid
from irisray.eye.photo import Spectrum

IRIS = Circle(0.0, 0.0, 1.0)


@dataclass(frozen=True)
class Pose:
    """Lengths are in iris radii from the iris's centre, and angles in radians."""

    spectrum: Spectrum
    pupil: Circle
    lids: tuple[Lid, Lid]
    rotation: float
    stretch: float  # How far mid-ring texture sits from where the rubber sheet expects it, in ring widths.
    blur: float
    noise: float  # In grey levels.
    exposure: float


def strike_pose(eye: Anatomy, spectrum: Spectrum, rng: np.random.Generator) -> Pose:
    """Draw one occasion's pose and camera."""
    uniform, normal = rng.uniform, rng.normal
    dilation = min(max(normal(0.41, 0.06), 0.24), 0.6)
    x, y = (centre + normal(0, 0.012) for centre in eye.pupil_offset)
    tilt = normal(0, 0.06)
    upper = Lid(min(normal(-eye.droop, 0.08), -0.4), tilt + normal(0, 0.04), uniform(0.13, 0.24))
    lower = Lid(uniform(0.8, 1.15), tilt, -uniform(0.1, 0.18))
    return Pose(
        spectrum,
        Circle(x, y, dilation, (normal(0, 0.01), normal(0, 0.01))),
        (upper, lower),
        rotation=min(max(normal(0, 0.05), -0.15), 0.15),
        stretch=0.2 * (dilation - 0.41) + normal(0, 0.01),
        blur=min(0.004 + rng.exponential(0.004 if spectrum == "vis" else 0.002), 0.022),
        noise=uniform(0.8, 2.5) if spectrum == "vis" else uniform(0.6, 1.6),
        exposure=uniform(0.75, 1.2),
    )
