"""One call from an image to everything that is known about the eye in it."""

import hashlib
from dataclasses import dataclass

import numpy as np

from irisray.eye import quality
from irisray.eye.geometry import shrink
from irisray.eye.photo import ImageLike, Spectrum, infer_spectrum, load_photo
from irisray.eye.segment import Outline, cut_around, find_outline
from irisray.eye.strip import Strip, unwrap

CROP_RADIUS = 160  # A larger iris is reduced to this, which is still finer than the strip.
CROP_MARGIN = 1.4  # In iris radii from its centre.


@dataclass(frozen=True)
class Eye:
    """A usable eye."""

    outline: Outline  # In the upright photo's pixels.
    crop: np.ndarray  # The iris and a margin, in the photo's colours. The strip is made from this.
    crop_outline: Outline
    strip: Strip
    quality: quality.Quality
    spectrum_assumed: bool

    @property
    def digest(self) -> str:
        """Names the picture, whatever lossless format it came in."""
        return hashlib.sha256(self.crop.tobytes()).hexdigest()


def read_eye(image: ImageLike, spectrum: Spectrum | None = None) -> Eye:
    """Decode, segment and unwrap, or raise `UnusableImage`."""
    photo = load_photo(image)
    outline = find_outline(photo)
    window, left, top = cut_around(photo, outline.iris, CROP_MARGIN)
    scale = min(1.0, CROP_RADIUS / outline.iris.r)
    crop, inside = shrink(window, scale), outline.moved(scale, left, top)
    grey = crop if crop.ndim == 2 else np.ascontiguousarray(crop[..., 0])
    strip = unwrap(grey, inside.pupil, inside.iris, inside.lids, spectrum or infer_spectrum(photo))
    measured = quality.measure(outline, strip)
    quality.check(measured)
    return Eye(outline, crop, inside, strip, measured, spectrum_assumed=spectrum is None)
