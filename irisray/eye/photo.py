"""Decode a path, bytes or an array to upright 8-bit pixels."""

import io
import os
from typing import Literal

import cv2
import numpy as np
import pillow_heif
from PIL import Image, ImageOps, ImageSequence, UnidentifiedImageError

from irisray.errors import SeveralEyes, UnreadableImage
from irisray.eye import iso
from irisray.locations import S3Path, locate

Spectrum = Literal["nir", "vis"]
SPECTRA: tuple[Spectrum, ...] = ("nir", "vis")
ImageLike = str | os.PathLike[str] | S3Path | bytes | np.ndarray

MAX_BYTES = 50_000_000
MAX_PIXELS = 64_000_000
MIN_SIDE = 64
MAX_ASPECT = 8
MAX_PAGES = 16
# Pillow would otherwise try every plug-in, and some of them start other programs.
FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "JPEG2000", "PPM", "HEIF")
PHOTOMETRIC, WHITE_IS_ZERO = 262, 0  # A TIFF tag, and a value of it.

pillow_heif.register_heif_opener()


def load_photo(image: ImageLike, part: int | None = None) -> np.ndarray:
    """Pixels as uint8, (height, width) for grey or (height, width, 3) for RGB. `part` picks one of an ISO record's."""
    if isinstance(image, np.ndarray):
        return _from_array(image)
    content = read_content(image)
    return _from_array(_from_record(content, part) if content.startswith(iso.MAGIC) else _decode(content))


def infer_spectrum(photo: np.ndarray) -> Spectrum:
    """VIS where the hue varies over the picture. Grey, even with a tint, is taken for NIR."""
    if photo.ndim == 2:
        return "nir"
    step = max(1, min(photo.shape[:2]) // 64)
    red, _, blue = photo[::step, ::step].reshape(-1, 3).astype(np.float32).T
    tinted = blue * (red @ blue) / max(blue @ blue, 1.0)
    return "vis" if np.std(red - tinted) > 0.04 * red.mean() else "nir"


def read_content(image: str | os.PathLike[str] | S3Path | bytes) -> bytes:
    """A file's bytes, if there are any and not too many."""
    content = image if isinstance(image, bytes) else _read_file(image)
    _check_length(len(content))
    if not content:
        raise UnreadableImage("the file is empty")
    return content


def _check_length(length: int) -> None:
    if length > MAX_BYTES:
        raise UnreadableImage(f"the file is larger than the limit of {MAX_BYTES // 10**6} MB")


def _read_file(path: str | os.PathLike[str] | S3Path) -> bytes:
    try:
        with locate(path).open("rb") as file:
            if file.seekable():
                _check_length(file.seek(0, os.SEEK_END))
                file.seek(0)
            return file.read(MAX_BYTES + 1)
    except FileNotFoundError:
        raise UnreadableImage("the file is missing") from None
    except (OSError, ValueError) as error:
        raise UnreadableImage(f"the file can't be read: {error}") from None


def _from_record(content: bytes, part: int | None) -> np.ndarray:
    images = iso.representations(content)
    if (len(images) > 1 and part is None) or (part or 0) >= len(images):
        raise SeveralEyes(f"the record holds {len(images)} images: give one image at a time")
    one = images[part or 0]
    _check_size(one.width, one.height)
    if one.raw:
        pixels = np.frombuffer(one.image, one.raw[0]).reshape(one.height, one.width, one.raw[1])
    elif (pixels := _decode(bytes(one.image))).shape[:2] != (one.height, one.width):
        found = f"{pixels.shape[1]}x{pixels.shape[0]}"
        raise UnreadableImage(f"the record says that its image is {one.width}x{one.height}, and it is {found}")
    return pixels[:: -1 if one.upside_down else 1, :: -1 if one.mirrored else 1]


def _decode(content: bytes) -> np.ndarray:
    try:
        picture = Image.open(io.BytesIO(content), formats=FORMATS)
        _check_size(*picture.size)
        if picture.format in ("TIFF", "HEIF") and getattr(picture, "is_animated", False):
            _check_one_page(picture)
        # Pillow copies a JPEG's pixels twice, and of 16-bit colour keeps only the high byte, which may be near empty.
        deep = any(";16" in str(tile.args) for tile in picture.tile)
        if picture.mode in ("RGB", "RGBA") and (deep or picture.format in ("JPEG", "MPO", "JPEG2000", "PPM")):
            return _decode_colour(content)
        ImageOps.exif_transpose(picture, in_place=True)
        if picture.mode.startswith("I;16") and picture.getexif().get(PHOTOMETRIC) == WHITE_IS_ZERO:
            return ~np.asarray(picture)  # Pillow inverts only the 8-bit kind.
        plain = picture.mode in ("L", "RGB", "F") or picture.mode.startswith("I")
        return np.asarray(picture if plain else picture.convert("RGBA"))
    except UnidentifiedImageError:
        raise UnreadableImage(f"the file is not an image in a known format ({', '.join(FORMATS)})") from None
    except Image.DecompressionBombError:
        raise UnreadableImage(f"the image is larger than the limit of {MAX_PIXELS // 10**6} megapixels") from None
    except (OSError, ValueError, SyntaxError, EOFError, TypeError, RuntimeError, cv2.error) as error:
        raise UnreadableImage(f"the file is cut off or damaged: {error}") from None


def _decode_colour(content: bytes) -> np.ndarray:
    pixels = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR_BGR | cv2.IMREAD_ANYDEPTH)
    if pixels is None:
        raise ValueError("its pixels can't be decoded")
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB, pixels)  # Asked for RGB, OpenCV 4 gives a 16-bit TIFF as BGR.


def _check_one_page(picture: Image.Image) -> None:
    """Much smaller pages are previews."""
    main, width = picture.tell(), picture.width
    for number, page in enumerate(ImageSequence.Iterator(picture)):
        if number == MAX_PAGES or (number != main and page.width > width / 2):
            raise SeveralEyes("the file holds several pages: save each as a file of its own")
    picture.seek(main)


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
        # A glance settles it for most colour photos.
        views = (pixels[::16, ::16], pixels)
        grey = pixels.shape[2] == 1 or all(np.array_equal(one[..., 0], one[..., c]) for one in views for c in (1, 2))
        pixels = pixels[..., 0] if grey else pixels[..., :3]
    if pixels.dtype != np.uint8:
        if not np.isfinite(pixels).all() or pixels.min() < 0:
            raise UnreadableImage("the image has pixels that are negative or not numbers")
        pixels = cv2.convertScaleAbs(pixels.astype(np.float32), alpha=255 / _white(pixels))
    return np.ascontiguousarray(pixels)


def _white(pixels: np.ndarray) -> float:
    """Cameras put 10, 12 or 16 bits in a 16-bit file, and floats run to 1 or 255: white is the next 2^n - 1."""
    highest, usual = float(pixels.max()), float(np.quantile(pixels[::4, ::4], 0.999))
    lightest = usual if highest > 16 * usual > 0 else 0.9 * highest  # Neither a hot pixel nor an overshoot counts.
    return float(2 ** np.ceil(np.log2(max(lightest, 1) + 1)) - 1)
