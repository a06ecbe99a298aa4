"""What examiners look at. An encoder makes it, and pictures go as `data:` URLs."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from irisray.data.inspection import inspection_of
from irisray.data.records import Record
from irisray.errors import UnusableImage
from irisray.eye.photo import Spectrum
from irisray.eye.pictures import data_url, draw_eye, encode
from irisray.eye.strip import COLUMNS, ROWS, Strip
from irisray.eye.texture import texture_of
from irisray.gallery.crops import strip_again
from irisray.matching.model import Model
from irisray.parallel import in_order
from irisray.results import Inspection, Result

WINDOW = (9.0, 3.5)  # Sigmas along and across the ring, in a texture's pixels.
AGREEING = 0.28  # A correlation in that window which lined-up strangers seldom reach.
HIDDEN, PLAIN, ALIKE = (40, 70, 160), (70, 70, 70), (255, 210, 60)


@dataclass(frozen=True)
class Explanation(Result):
    """Three pictures of 64x512. The probe's strip is turned and warped onto the enrolled one."""

    probe: str
    enrolled: str
    agreement: str
    shared: float  # The share of the ring that both show.
    agreeing: float  # The share of that in which their textures are alike.


def inspected(records: list[Record], pictures: bool, model: Model) -> list[Inspection]:
    def inspect(record: Record) -> Inspection:
        result = inspection_of(record, eye := record.read(model.reader))
        return (
            replace(result, picture=_url(draw_eye(eye))) if pictures and not isinstance(eye, UnusableImage) else result
        )

    return list(in_order(inspect, records))


def explained(record: Record, png: bytes, outline: str, spectrum: Spectrum, model: Model) -> Explanation:
    from irisray.training.registration import registered

    if isinstance(eye := record.read(model.reader), UnusableImage):
        raise eye
    enrolled = strip_again(png, outline, spectrum, model)
    probe = registered(eye.strip, enrolled)
    shared = probe.mask & enrolled.mask
    alike = shared & (_correlation(probe, enrolled, model) > AGREEING)
    agreement = np.array([HIDDEN, PLAIN, ALIKE], np.uint8)[shared.astype(int) + alike]
    shares = float(shared.mean()), float(alike.sum() / max(shared.sum(), 1))
    return Explanation(_url(_drawn(probe)), _url(_drawn(enrolled)), _url(agreement), *shares)


def _correlation(first: Strip, second: Strip, model: Model) -> np.ndarray:
    """Each keeps its own mask: one that they shared would leave the same traces in both."""

    def blurred(plane: np.ndarray) -> np.ndarray:
        """The ring closes, so it is blurred between two copies of itself."""
        wide = cv2.GaussianBlur(np.tile(plane, 3), (0, 0), WINDOW[0], sigmaY=WINDOW[1])
        return cv2.resize(wide, (3 * COLUMNS, ROWS))[:, COLUMNS:-COLUMNS]

    one, other = (np.tanh(texture_of(strip, model.settings.texture)) for strip in (first, second))
    # The added constant keeps a sliver beside a lid from agreeing by luck.
    return np.asarray(blurred(one * other) / (np.sqrt(blurred(one * one) * blurred(other * other)) + 0.05))


def _drawn(strip: Strip) -> np.ndarray:
    """Without its slow changes along the ring, which differ between the spectra and hide the texture."""
    mask = strip.mask.astype(np.float32)
    light, seen = (cv2.GaussianBlur(one, (61, 1), 10) for one in (strip.pixels * mask, mask))
    detail = (strip.pixels - light / (seen + 1e-4)) * mask
    grey = (128 + 45 * detail / (np.sqrt(np.square(detail).sum() / (mask.sum() + 1)) + 1e-4)).clip(0, 255)
    return np.where(strip.mask[..., None], grey[..., None], HIDDEN).astype(np.uint8)


def _url(picture: np.ndarray) -> str:
    return data_url(encode(picture))
