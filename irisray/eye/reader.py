"""One call from an image to everything that is known about the eye in it."""

import hashlib
from dataclasses import dataclass

import numpy as np

from irisray.errors import UnreadableImage
from irisray.eye.geometry import shrink
from irisray.eye.photo import ImageLike, Spectrum, infer_spectrum, load_photo
from irisray.eye.quality import assess
from irisray.eye.segment import Outline, cut_around, find_outline
from irisray.eye.strip import COLUMNS, ROWS, Strip, unwrap, without_outliers

CROP_RADIUS = 160  # A larger iris is reduced to this, which is still finer than the strip.
CROP_MARGIN = 1.4  # In iris radii from its centre.


@dataclass(frozen=True)
class Eye:
    """A usable eye. One that came as a ready-made strip has no outlines, and that strip is its crop."""

    photo: np.ndarray
    outline: Outline | None  # In the upright photo's pixels.
    crop: np.ndarray  # The iris and a margin, in the photo's colours. The strip is made from this.
    crop_outline: Outline | None
    strip: Strip
    quality: dict[str, float]
    spectrum_assumed: bool

    @property
    def digest(self) -> str:
        """Names the picture by its pixels, whatever lossless format it came in."""
        return hashlib.sha256(self.photo.data).hexdigest()


def read_eye(image: ImageLike, spectrum: Spectrum | None = None) -> Eye:
    """Decode, segment and unwrap, or raise `UnusableImage`."""
    photo = load_photo(image)
    outline = find_outline(photo)
    window, left, top = cut_around(photo, outline.iris, CROP_MARGIN)
    scale = min(1.0, CROP_RADIUS / outline.iris.r)
    crop, inside = shrink(window, scale), outline.moved(scale, left, top)
    strip = unwrap(_red(crop), inside.pupil, inside.iris, inside.lids, spectrum or infer_spectrum(photo))
    return Eye(photo, outline, crop, inside, strip, assess(strip, outline), spectrum_assumed=spectrum is None)


def read_strip(image: ImageLike, spectrum: Spectrum | None = None) -> Eye:
    """Take a 64x512 strip that other software unwrapped. Only its outlying grey levels are masked."""
    picture = load_photo(image)
    if picture.shape[:2] != (ROWS, COLUMNS):
        raise UnreadableImage(f"a strip must be {COLUMNS} pixels wide and {ROWS} high, not {picture.shape[1::-1]}")
    pixels = _red(picture).astype(np.float32)
    strip = Strip(pixels, without_outliers(pixels, np.ones(pixels.shape, bool)), spectrum or infer_spectrum(picture))
    return Eye(picture, None, picture, None, strip, assess(strip, None), spectrum_assumed=spectrum is None)


def _red(picture: np.ndarray) -> np.ndarray:
    """Of a colour picture's channels, the one that is most like NIR."""
    return picture if picture.ndim == 2 else picture[..., 0]
