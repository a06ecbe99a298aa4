"""Quality measures. Those of ISO/IEC 29794-6 keep its units; `certainty`, `detail` and `structure` are our own."""

import math

import cv2
import numpy as np

from irisray.eye.geometry import sample, shrink, turn
from irisray.eye.outline import Outline, cut_around
from irisray.eye.photo import Spectrum
from irisray.eye.strip import DEPTHS, Strip, log_grey

Quality = dict[str, float]
ANGLES = turn(64)
STEPS = np.linspace(0, 1, 5, dtype=np.float32)[:, None]
STANDARD_RADIUS = 80  # Measures in pixels are taken at this iris radius, so that enlarging a photo changes none.
PAINTED_SCLERA = 200
_QUADRANT = np.array([[0, 1, 1, 2, 2], [1, 2, 4, 5, 5], [1, 4, 5, 3, 0], [2, 5, 3, -12, -24], [2, 5, 0, -24, -40]])
LAPLACIAN = np.pad(_QUADRANT, (0, 4), "reflect").astype(np.float32)
HALF_SHARP = 1_800_000
STANDARD_GREY = 100  # Sharpness is taken at this mean grey level, or a dim photo would pass for a blurred one.
# A measure, the value from which it costs nothing, and its power.
FACTORS = (
    ("usable_area", 100, 1.0),
    ("sharpness", 25, 0.5),
    ("iris_radius", 80, 0.5),
    ("certainty", 65, 1.0),
    ("structure", 20, 1.0),
    ("concentricity", 90, 1.0),
)
HALF_DETAIL = {"nir": 0.4, "vis": 1.1}  # Much of what VIS shows is surface pigment, which NIR doesn't share.


def measure_photo(crop: np.ndarray, inside: Outline, outline: Outline, shape: tuple[int, ...]) -> Quality:
    """`inside` is the outline in the pixels of the crop, and `outline` in those of a photo of this shape."""
    pupil, iris = outline.pupil, outline.iris
    grey = crop if crop.ndim == 2 else cv2.extractChannel(crop, 0)
    gaps = (
        (min(iris.x, shape[1] - 1 - iris.x) / iris.r - 1) / 0.6,
        (min(iris.y, shape[0] - 1 - iris.y) / iris.r - 1) / 0.2,
    )
    waves = np.fft.rfft(pupil.radius_at(ANGLES) * STANDARD_RADIUS / iris.r)[1:17]
    counts = cv2.calcHist([grey], [0], None, [256], [0, 256])
    shares = counts[counts > 0] / grey.size
    return {
        "iris_radius": iris.r,
        "certainty": 100 * outline.certainty,
        **_contrasts(grey, inside),
        "pupil_circularity": max(0.0, 100 - float(np.square(np.abs(waves)).sum()) / len(ANGLES)),
        "grey_scale_utilisation": float(-shares @ np.log2(shares)),
        "pupil_dilation": 100 * pupil.r / iris.r,
        "concentricity": 100 * (1 - float(np.hypot(pupil.x - iris.x, pupil.y - iris.y)) / iris.r),
        "margin_adequacy": 100 * min(max(min(gaps), 0.0), 1.0),
        "sharpness": _sharpness(grey, inside),
    }


def measure_strip(strip: Strip, dilation: float) -> Quality:
    """`dilation` is the pupil's radius over the iris's: outer rows stand for more of the ring."""
    log = log_grey(strip.pixels[::3])
    ripple = cv2.blur(log, (3, 1)) - cv2.blur(log, (13, 1))
    both = strip.mask[::3][1:] & strip.mask[::3][:-1]
    inner, outer = ripple[:-1][both], ripple[1:][both]
    return {
        "usable_area": 100
        * float(np.average(strip.mask.mean(axis=1), weights=dilation + (1 - dilation) * DEPTHS[:, 0])),
        # Typical contrast along the ring, and how well it lines up three rows further out, which noise doesn't.
        "detail": 100 * float(np.median(np.abs(inner))) if len(inner) else 0.0,
        "structure": 100 * float(np.sign(inner * outer).mean()) if len(inner) else 0.0,
    }


def overall(quality: Quality, spectrum: Spectrum) -> float:
    """From 0 to 100: a product with a factor for each measure that tells how well the eye will match."""
    factors = [min(max(quality[name], 0) / enough, 1) ** power for name, enough, power in FACTORS if name in quality]
    texture = quality["detail"] ** 2 / (quality["detail"] ** 2 + HALF_DETAIL[spectrum] ** 2)
    return float(100 * texture * math.prod(factors))


def _contrasts(grey: np.ndarray, outline: Outline) -> Quality:
    """Where no real sclera is in sight, as in a masked ISO image, there is no contrast with it."""
    pupil, iris = outline.pupil, outline.iris
    middle = (1 + pupil.r / iris.r) / 2
    zones = (
        pupil.points(ANGLES, 0.2 + 0.6 * STEPS),
        pupil.points(ANGLES, 1.1 + (middle * iris.r / pupil.r - 1.1) * STEPS),
        iris.points(ANGLES, middle + (0.9 - middle) * STEPS),
        iris.points(ANGLES, 1.1 + 0.1 * STEPS),
    )
    x, y = (np.vstack(axis) for axis in zip(*zones, strict=True))
    levels, clear = sample(grey, (x, y)).reshape(4, -1), outline.in_sight((x, y)).reshape(4, -1)
    dark, inner, outer, sclera = (
        float(np.median(one[seen] if seen.any() else one)) for one, seen in zip(levels, clear, strict=True)
    )
    weber = abs(inner - dark) / (20 + dark)
    contrasts = {"iris_pupil_contrast": 100 * weber / (0.75 + weber)}
    if clear[3].any() and np.mean(np.abs(levels[3][clear[3]] - float(PAINTED_SCLERA)) <= 1) < 0.5:
        contrasts["iris_sclera_contrast"] = 100 * abs(sclera - outer) / max(abs(sclera - dark) + abs(outer - dark), 1)
    return contrasts


def _sharpness(grey: np.ndarray, outline: Outline) -> float:
    square = shrink(cut_around(grey, outline.iris, 1.0)[0], STANDARD_RADIUS / outline.iris.r)
    windows = np.lib.stride_tricks.sliding_window_view(square.astype(np.float32), LAPLACIAN.shape)[::4, ::4]
    power = float(np.square(windows.reshape(-1, LAPLACIAN.size) @ LAPLACIAN.ravel()).mean())
    power *= (STANDARD_GREY / max(cv2.mean(square)[0], 1)) ** 2
    return 100 * power**2 / (power**2 + HALF_SHARP**2)
