"""One call from an image to everything that is known about the eye in it."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from irisray.errors import SeveralEyes
from irisray.eye.gates import Gates, enforce
from irisray.eye.outline import Outline, Segmenter, crop_to
from irisray.eye.photo import ImageLike, Spectrum, infer_spectrum, load_photo
from irisray.eye.quality import Quality, measure_photo, measure_strip, overall
from irisray.eye.strip import Strip, ready_made, unwrap

USUAL_DILATION = 0.4


@dataclass(frozen=True)
class Eye:
    """A usable eye. One that came as a ready-made strip has no outlines, and that strip is its crop."""

    photo: np.ndarray
    outline: Outline | None  # In the upright photo's pixels.
    crop: np.ndarray  # The iris and a margin, in the photo's colours. The strip is made from this.
    crop_outline: Outline | None
    strip: Strip
    quality: Quality
    spectrum_assumed: bool

    @property
    def digest(self) -> str:
        return digest_of(self.photo)


def digest_of(photo: np.ndarray) -> str:
    """Names a picture by its pixels, whatever lossless format it came in."""
    return hashlib.sha256(photo.data).hexdigest()


@dataclass(frozen=True)
class Reader:
    """Each call gives a usable eye or raises `UnusableImage`."""

    segmenter: Callable[[], Segmenter]  # Loading one takes a second, and strips need none.
    gates: Gates

    def eye(self, image: ImageLike, spectrum: Spectrum | None = None, part: int | None = None) -> Eye:
        """Decode, segment and unwrap."""
        photo, segmenter = load_photo(image, part), self.segmenter()
        outline, *others = outlines = segmenter.find(photo)
        if others:
            places = " and ".join(
                f"({one.iris.x:.0f}, {one.iris.y:.0f})" for one in sorted(outlines, key=lambda one: one.iris.x)
            )
            raise SeveralEyes(f"the photo shows {len(outlines)} eyes, at {places}: crop it to one eye at a time")
        crop, (scale, left, top) = crop_to(photo, outline.iris)
        inside = segmenter.refine(crop, outline.moved(scale, left, top))
        outline = inside.moved(1 / scale).moved(1, -left, -top)
        strip = unwrap(crop, inside, spectrum or infer_spectrum(crop))
        quality = measure_photo(crop, inside, outline, photo.shape)
        quality |= measure_strip(strip, outline.pupil.r / outline.iris.r)
        return Eye(photo, outline, crop, inside, strip, self._passed(quality, strip), spectrum_assumed=spectrum is None)

    def strip(self, image: ImageLike, spectrum: Spectrum | None = None) -> Eye:
        """Take a 64x512 strip that other software unwrapped."""
        picture = load_photo(image)
        strip = ready_made(picture, spectrum or infer_spectrum(picture))
        quality = self._passed(measure_strip(strip, USUAL_DILATION), strip)
        return Eye(picture, None, picture, None, strip, quality, spectrum_assumed=spectrum is None)

    def _passed(self, quality: Quality, strip: Strip) -> Quality:
        quality = {"score": overall(quality, strip.spectrum), **quality}
        enforce(quality, strip.spectrum, self.gates)
        return quality
