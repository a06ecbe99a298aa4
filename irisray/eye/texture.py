"""The part of a strip that both spectra share: fine detail along the ring, at even contrast."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from irisray.eye.strip import COLUMNS, ROWS, Strip, log_grey

SHAPE = (ROWS // 2, COLUMNS // 2)


@dataclass(frozen=True)
class TextureSettings:
    """Gaussian sigmas in the strip's pixels, as (along the ring, across it)."""

    fine: tuple[float, float] = (0.8, 1.0)
    coarse: tuple[float, float] = (2.0, 3.0)
    rings: float = 5.0  # What is this long along the ring is removed: furrows and edges, which all eyes have.
    contrast: tuple[float, float] = (24.0, 16.0)
    least_contrast: float = 0.003  # In log grey levels: weaker detail is noise, and isn't amplified.


def texture_of(strip: Strip, settings: TextureSettings) -> np.ndarray:
    """A 32x256 map in units of the local contrast, zero where the strip is masked."""
    mask = strip.mask.astype(np.float32)
    log = log_grey(strip.pixels)
    detail = _masked_blur(log, mask, settings.fine) - _masked_blur(log, mask, settings.coarse)
    detail -= _masked_blur(detail, mask, (settings.rings, 0.01))
    detail *= mask
    # Contrast varies slowly, so it is measured at an eighth of the size.
    energy, seen = (_resize(plane, (ROWS // 8, COLUMNS // 8)) for plane in (detail * detail, mask))
    sigmas = (settings.contrast[0] / 8, settings.contrast[1] / 8)
    contrast = np.sqrt(_blur(energy, sigmas) / (_blur(seen, sigmas) + 1e-4) + settings.least_contrast**2)
    return _resize(detail, SHAPE) / cv2.resize(contrast, SHAPE[::-1], interpolation=cv2.INTER_LINEAR)


def _resize(plane: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    return cv2.resize(plane, shape[::-1], interpolation=cv2.INTER_AREA)


def _masked_blur(plane: np.ndarray, mask: np.ndarray, sigmas: tuple[float, float]) -> np.ndarray:
    """The mean of the unmasked neighbours, so that a lid's edge leaves no trace."""
    return _blur(plane * mask, sigmas) / np.maximum(_blur(mask, sigmas), 1e-4)


def _blur(plane: np.ndarray, sigmas: tuple[float, float]) -> np.ndarray:
    along, across = (_gaussian(sigma) for sigma in sigmas)
    margin = len(along) // 2
    wrapped = cv2.copyMakeBorder(plane, 0, 0, margin, margin, cv2.BORDER_WRAP)
    return cv2.sepFilter2D(wrapped, -1, along, across, borderType=cv2.BORDER_REFLECT)[:, margin:-margin]


@cache
def _gaussian(sigma: float) -> np.ndarray:
    return cv2.getGaussianKernel(2 * int(3.5 * sigma + 0.5) + 1, sigma, cv2.CV_32F)
