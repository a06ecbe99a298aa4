"""Measures of a segmented eye, and the limits below which it is no eye or too little of one."""

from dataclasses import dataclass

import cv2
import numpy as np

from irisray.errors import NoEyeFound
from irisray.eye.segment import Outline
from irisray.eye.strip import Strip

LIMITS = (
    ("pupil_edge", 0.2, "no eye found: there is no clear pupil"),
    ("limbus_edge", 0.2, "no eye found: there is no clear iris"),
    ("mean_edge", 0.52, "no eye found: there is no clear pupil inside an iris"),
    ("iris_radius", 35, "no eye found, or its iris is too small"),
    ("usable_area", 0.25, "too little of the iris is in sight"),
    ("detail", 0.002, "no eye found, or it is too blurred: there is no iris texture"),
    ("structure", 0.06, "no eye found, or it is too noisy: there is no iris texture"),
)


@dataclass(frozen=True)
class Quality:
    """Higher is better, except for `dilation`."""

    iris_radius: float  # In the photo's pixels.
    dilation: float  # The pupil's radius over the iris's.
    pupil_edge: float  # The share of the circle that an edge backs.
    limbus_edge: float
    mean_edge: float
    usable_area: float  # The share of the strip that isn't masked.
    detail: float  # Typical contrast along the ring, in log grey levels.
    structure: float  # How well that detail lines up a few rows further out: 0 for noise.


def measure(outline: Outline, strip: Strip) -> Quality:
    """`outline` is in the photo's pixels."""
    log = np.log(strip.pixels + 12)
    ripple = (cv2.blur(log, (3, 1)) - cv2.blur(log, (13, 1)))[::3]
    both = strip.mask[::3][1:] & strip.mask[::3][:-1]
    inner, outer = ripple[:-1][both], ripple[1:][both]
    return Quality(
        iris_radius=outline.iris.r,
        dilation=outline.pupil.r / outline.iris.r,
        pupil_edge=outline.pupil_edge,
        limbus_edge=outline.limbus_edge,
        mean_edge=(outline.pupil_edge + outline.limbus_edge) / 2,
        usable_area=float(strip.mask.mean()),
        detail=float(np.median(np.abs(inner))) if len(inner) else 0.0,
        structure=float(np.sign(inner * outer).mean()) if len(inner) else 0.0,
    )


def check(quality: Quality) -> None:
    """Refuse what fails a limit, naming the measure."""
    for name, least, meaning in LIMITS:
        if (value := getattr(quality, name)) < least:
            raise NoEyeFound(f"{meaning} ({name} is {value:.3g}, and must be at least {least})")
