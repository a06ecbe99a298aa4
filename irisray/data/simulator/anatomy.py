"""What stays the same in every picture of an eye."""

from dataclasses import dataclass

import cv2
import numpy as np

from irisray.data.simulator.fields import bump, field, ramp
from irisray.eye.photo import Spectrum
from irisray.eye.strip import COLUMNS, DEPTHS

RESERVED_SEED = 2**31  # From here up, seeds belong to the cohort and to training, so that no test meets their people.


@dataclass(frozen=True)
class Anatomy:
    """One eye. Maps are laid out like a strip and hold log reflectance; lengths are in iris radii."""

    key: tuple[int, int, int]  # Seed, person, and 0 for the left eye or 1 for the right.
    melanin: float  # From 0, blue, to 1, nearly black.
    skin: float  # From 0, pale, to 1, dark.
    droop: float  # How far above the iris's centre the upper lid rests.
    pupil_offset: tuple[float, float]
    texture: dict[Spectrum, np.ndarray]
    pigment: np.ndarray  # Surface melanin, from 0 to 255. It colours VIS alone.


def make_eye(seed: int, person: int, side: int) -> Anatomy:
    """The same arguments always give the same eye. A person's two eyes share colours but no texture."""
    traits = np.random.default_rng([seed, person, 2])
    melanin, skin, droop = traits.beta(1.5, 0.9), traits.beta(1.2, 2.5), traits.uniform(0.55, 0.95)
    rng = np.random.default_rng([seed, person, side])
    uniform = rng.uniform

    zigzag = field(rng, 1, uniform(35, 70), (1, COLUMNS)) + field(rng, 1, 9, (1, COLUMNS))
    past_collarette = DEPTHS - (uniform(0.2, 0.4) + 0.03 * zigzag)
    inner = ramp(past_collarette, 0.3, 0.0)
    collarette = bump(past_collarette, uniform(0.05, 0.12))

    # Crypts are the holes in a web of fibres, and are most open beside the collarette.
    web = field(rng, uniform(10, 18), uniform(75, 135))
    open_zone = bump(past_collarette, uniform(0.25, 0.7)) + uniform(0, 0.3)
    crypts = open_zone * (0.4 * bump(web, 0.6) - ramp(web, 0.6, 1.3) + 0.1)
    fibres = field(rng, uniform(4, 8), uniform(150, 260))
    grain = field(rng, uniform(18, 28), uniform(130, 200))
    furrows = bump(field(rng, 12, 10), 0.35) * bump(DEPTHS - 0.72, 0.28)
    stroma = (
        uniform(0.03, 0.12) * crypts
        + uniform(0.008, 0.02) * (1.5 - melanin) * fibres
        + uniform(0.008, 0.02) * (0.5 + inner) * grain
        + uniform(0.01, 0.08) * furrows
    )

    # NIR sees through the surface to deeper mottling. VIS sees the surface's own pigment instead.
    deep = uniform(0.01, 0.03) * field(rng, uniform(6, 16), uniform(40, 120))
    nir = stroma + deep + uniform(0.02, 0.12) * collarette + uniform(0, 0.12) * inner
    freckles = field(rng, uniform(14, 30), uniform(110, 220))
    spots = ramp(field(rng, 8, 45), uniform(1.7, 2.8), 3.0)
    blotches = field(rng, uniform(5, 10), uniform(50, 110))
    surface = uniform(0.02, 0.045) * freckles + uniform(0.02, 0.045) * blotches - 0.3 * spots
    vis = (1.7 - 1.25 * melanin) * stroma + 0.5 * deep + surface
    pigment = melanin + (1 - melanin) * (uniform(0.1, 0.6) * (inner - 0.3) + 0.05 * freckles + spots)
    offset = (uniform(-0.02, 0.06) * (2 * side - 1), uniform(-0.04, 0.02))
    return Anatomy(
        (seed, person, side),
        melanin,
        skin,
        droop,
        offset,
        {"nir": nir, "vis": vis},
        cv2.convertScaleAbs(pigment.clip(0, 1), alpha=255),
    )
