"""Measures of a segmented eye, and the limits below which it is no eye or too little of one."""

import cv2
import numpy as np

from irisray.errors import NoEyeFound
from irisray.eye.segment import Outline
from irisray.eye.strip import Strip, log_grey

LIMITS = (
    ("pupil_edge", 0.2, "no eye found: there is no clear pupil"),
    ("limbus_edge", 0.2, "no eye found: there is no clear iris"),
    ("mean_edge", 0.52, "no eye found: there is no clear pupil inside an iris"),
    ("roundness", 0.54, "no eye found: the pupil and the iris are not round"),
    ("iris_radius", 35, "no eye found, or its iris is too small"),
    ("usable_area", 0.25, "too little of the iris is in sight"),
    ("detail", 0.002, "no eye found, or it is too blurred: there is no iris texture"),
    ("structure", 0.06, "no eye found, or it is too noisy: there is no iris texture"),
)


def assess(strip: Strip, outline: Outline | None) -> dict[str, float]:
    """The measures, or `NoEyeFound` naming the one that fails. A ready-made strip has no outline to measure."""
    measures = (_of_outline(outline) if outline else {}) | _of_strip(strip)
    for name, least, meaning in LIMITS:
        if name in measures and measures[name] < least:
            raise NoEyeFound(f"{meaning} ({name} is {measures[name]:.3g}, and must be at least {least})")
    return measures


def _of_outline(outline: Outline) -> dict[str, float]:
    return {
        "iris_radius": outline.iris.r,
        "dilation": outline.pupil.r / outline.iris.r,
        "pupil_edge": outline.pupil_edge,
        "limbus_edge": outline.limbus_edge,
        "roundness": outline.roundness,
        "mean_edge": (outline.pupil_edge + outline.limbus_edge) / 2,
    }


def _of_strip(strip: Strip) -> dict[str, float]:
    log = log_grey(strip.pixels)
    ripple = (cv2.blur(log, (3, 1)) - cv2.blur(log, (13, 1)))[::3]
    both = strip.mask[::3][1:] & strip.mask[::3][:-1]
    inner, outer = ripple[:-1][both], ripple[1:][both]
    return {
        "usable_area": float(strip.mask.mean()),
        # Typical contrast along the ring, and how well it lines up three rows further out, which noise doesn't.
        "detail": float(np.median(np.abs(inner))) if len(inner) else 0.0,
        "structure": float(np.sign(inner * outer).mean()) if len(inner) else 0.0,
    }
