"""Stored crops, and the strips that can be made of them again."""

import json
from contextlib import suppress
from dataclasses import asdict

import numpy as np

from irisray.errors import UnreadableImage, UnusableImage
from irisray.eye.geometry import Circle
from irisray.eye.outline import Outline
from irisray.eye.photo import Spectrum, load_photo
from irisray.eye.strip import Strip, ready_made, unwrap
from irisray.matching.model import Model

SAME_EYE = 0.15  # In iris radii: how far a later segmenter may move the centre or the radius.


def outline_text(outline: Outline | None) -> str:
    return json.dumps(outline and {"pupil": asdict(outline.pupil), "iris": asdict(outline.iris)})


def strip_again(png: bytes, outline: str, spectrum: Spectrum, model: Model) -> Strip:
    """By this model's segmenter, with no gates. Where it misses the eye, the stored boundaries serve."""
    crop = load_photo(png)
    try:
        stored = json.loads(outline)
        pupil, iris = (Circle(**stored[one]) for one in ("pupil", "iris")) if stored else (None, None)
    except (ValueError, TypeError, KeyError):
        raise UnreadableImage("its outline is damaged") from None
    if not pupil or not iris:
        return ready_made(crop, spectrum)
    segmenter = model.reader.segmenter()
    with suppress(UnusableImage):
        for found in segmenter.find(crop):
            if max(abs(getattr(found.iris, one) - getattr(iris, one)) for one in "xyr") < SAME_EYE * iris.r:
                return unwrap(crop, segmenter.refine(crop, found), spectrum)
    return unwrap(crop, Outline(pupil, iris, np.zeros((2, 2, 3), np.float32), iris, 1.0), spectrum)
