"""Decode a path, bytes or an array to upright 8-bit pixels."""

import io
import os
from typing import Literal

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from irisray.errors import UnreadableImage
from irisray.locations import S3Path, locate

Spectrum = Literal["nir", "vis"]
SPECTRA: tuple[Spectrum, ...] = ("nir", "vis")
ImageLike = str | os.PathLike[str] | S3Path | bytes | np.ndarray

MAX_BYTES = 50_000_000
MAX_PIXELS = 64_000_000
MIN_SIDE = 64
MAX_ASPECT = 8
# Pillow would otherwise try every plug-in, and some of them start other programs.
FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "JPEG2000", "PPM")


def load_photo(image: ImageLike) -> np.ndarray:
    """Pixels as uint8, (height, width) for grey or (height, width, 3) for RGB."""
    if isinstance(image, np.ndarray):
        return _from_array(image)
    return _from_array(_decode(read_content(image)))


def infer_spectrum(photo: np.ndarray) -> Spectrum:
    """VIS where the hue varies over the picture. Grey, even with a tint, is taken for NIR."""
    if photo.ndim == 2:
        return "nir"
    step = max(1, min(photo.shape[:2]) // 64)
    red, _, blue = photo[::step, ::step].reshape(-1, 3).astype(np.float32).T
    tinted = blue * (red @ blue) / max(blue @ blue, 1.0)
    return "vis" if np.std(red - tinted) > 0.04 * red.mean() else "nir"


def read_content(image: str | os.PathLike[str] | S3Path | bytes) -> bytes:
    """A file's bytes, stopping just past the limit."""
    if isinstance(image, bytes):
        return image
    try:
        with locate(image).open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except FileNotFoundError:
        raise UnreadableImage("the file is missing") from None
    except (OSError, ValueError) as error:
        raise UnreadableImage(f"the file can't be read: {error}") from None


def _decode(content: bytes) -> np.ndarray:
    if not content:
        raise UnreadableImage("the file is empty")
    if len(content) > MAX_BYTES:
        raise UnreadableImage(f"the file is larger than the limit of {MAX_BYTES // 10**6} MB")
    try:
        picture: Image.Image = Image.open(io.BytesIO(content), formats=FORMATS)
        _check_size(*picture.size)
        ImageOps.exif_transpose(picture, in_place=True)
        if picture.mode not in ("L", "RGB", "F") and not picture.mode.startswith("I"):
            picture = picture.convert("RGB")
        return np.asarray(picture)
    except UnidentifiedImageError:
        raise UnreadableImage(f"the file is not an image in a known format ({', '.join(FORMATS)})") from None
    except Image.DecompressionBombError:
        raise UnreadableImage(f"the image is larger than the limit of {MAX_PIXELS // 10**6} megapixels") from None
    except (OSError, ValueError, SyntaxError, EOFError, TypeError) as error:
        raise UnreadableImage(f"the file is cut off or damaged: {error}") from None


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise UnreadableImage(f"{width}x{height} is larger than the limit of {MAX_PIXELS // 10**6} megapixels")
    if min(width, height) < MIN_SIDE:
        raise UnreadableImage(f"{width}x{height} is too small to show an iris: each side needs {MIN_SIDE} pixels")
    if max(width, height) > MAX_ASPECT * min(width, height):
        raise UnreadableImage(f"{width}x{height} is too narrow for a photo of an eye")


def _from_array(pixels: np.ndarray) -> np.ndarray:
    if pixels.dtype.kind not in "uif" or pixels.ndim < 2 or pixels.shape[2:] not in ((), (1,), (3,), (4,)):
        raise UnreadableImage(f"an array of {pixels.dtype} shaped {pixels.shape} is not a grey, RGB or RGBA image")
    _check_size(pixels.shape[1], pixels.shape[0])
    if pixels.ndim == 3:
        grey = pixels.shape[2] == 1 or all(np.array_equal(pixels[..., 0], pixels[..., c]) for c in (1, 2))
        pixels = pixels[..., 0] if grey else pixels[..., :3]
    if pixels.dtype != np.uint8:
        if not np.isfinite(pixels).all() or pixels.min() < 0:
            raise UnreadableImage("the image has pixels that are negative or not numbers")
        # Cameras put 10, 12 or 16 bits in a 16-bit file, and floats run to 1 or 255: white is the next 2^n - 1.
        white = 2.0 ** np.ceil(np.log2(max(float(pixels.max()), 1.0) + 1)) - 1
        pixels = np.rint(pixels.astype(np.float32) * np.float32(255 / white)).astype(np.uint8)
    return np.ascontiguousarray(pixels)
