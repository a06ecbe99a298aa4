"""Model-labelled photos: what `irisray inspect --pictures` draws, as plates to train on."""

import cv2
import numpy as np

from irisray.data.simulator.hard_cases import Plate
from irisray.eye.geometry import Circle, shrink
from irisray.eye.outline import LIDS, MARGIN, cut_around
from irisray.eye.reader import Eye

RADIUS = 60
SURROUNDINGS = 4  # In iris radii.


def plate_of(eye: Eye, trust_cover: bool) -> Plate:
    """Without `trust_cover`, only the two boundaries are taught."""
    assert eye.outline is not None
    window, left, top = cut_around(eye.photo, eye.outline.iris, SURROUNDINGS)
    scale = RADIUS / eye.outline.iris.r
    pixels, outline = shrink(window, scale), eye.outline.moved(scale, left, top)
    x, y = Circle(0, 0, 1).grid(*pixels.shape[:2])
    cover = outline.hidden((x, y))
    unseen = np.maximum(np.abs(x - outline.frame.x), np.abs(y - outline.frame.y)) > MARGIN * outline.frame.r
    cover[unseen, LIDS + 1 :] = 0
    doubt = np.dstack([(unseen | (not trust_cover)).astype(np.uint8) * 255] * 3)
    return Plate(pixels, outline.pupil, outline.iris, cv2.convertScaleAbs(cover, alpha=255), doubt)
