"""ISO/IEC 19794-6:2011 iris image records: a general header, and then each image under a header of its own."""

import struct
from dataclasses import dataclass

from irisray.errors import UnreadableImage

MAGIC, VERSION, FIRST_EDITION = b"IIR\0", b"020\0", b"010\0"
SUFFIXES = (".iso", ".iir")
GENERAL = struct.Struct(">4x4sIH2x")  # The version, the record's length, and how many images follow.
BEFORE_QUALITY = struct.Struct(">I14xB")  # This image's length with its header, and how many quality blocks follow.
QUALITY_BLOCK = 5
AFTER_QUALITY = struct.Struct(">2xBxBBHHB18xI")  # Eye, format, orientation, width, height, bit depth, image length.
EYES = {0: None, 1: "right", 2: "left"}
RAW_CHANNELS = {2: 1, 4: 3}
ENCODED = {6, 8, 10, 12, 14, 16}  # JPEG, JPEG 2000 and PNG. The standard has 10 and 14, and MOSIP adds the others.
FLIPPED = 2
MOST_IMAGES = 64


@dataclass(frozen=True)
class Representation:
    """One image of a record."""

    eye: str | None  # The subject's own left or right.
    width: int
    height: int
    raw: tuple[str, int] | None  # The type of a sample and the number of channels, unless `image` is a file.
    mirrored: bool
    upside_down: bool
    image: memoryview


def representations(content: bytes) -> list[Representation]:
    """Every length is checked against the content, and nothing is decoded or copied."""
    _check(content.startswith(MAGIC), "it doesn't start as one")
    try:
        version, length, count = GENERAL.unpack_from(content)
        if version == FIRST_EDITION:
            raise UnreadableImage("the record follows the 2005 edition of ISO/IEC 19794-6: save it in the 2011 one")
        _check(version == VERSION, f"its version is {version!r}")
        _check(length == len(content), f"it says that it has {length} bytes, and has {len(content)}")
        _check(1 <= count <= MOST_IMAGES, f"it says that it holds {count} images, and must hold 1 to {MOST_IMAGES}")
        found, rest = [], memoryview(content)[GENERAL.size :]
        for _ in range(count):
            length, blocks = BEFORE_QUALITY.unpack_from(rest)
            _check(length <= len(rest), "an image runs past its end")
            found.append(_representation(rest[BEFORE_QUALITY.size + QUALITY_BLOCK * blocks : length]))
            rest = rest[length:]
        _check(not rest, f"{len(rest)} bytes follow its last image")
    except struct.error:
        raise _damaged("a header is cut off") from None
    return found


def _representation(content: memoryview) -> Representation:
    eye, form, orientation, width, height, depth, length = AFTER_QUALITY.unpack_from(content)
    image = content[AFTER_QUALITY.size :]
    _check(length == len(image), f"an image should have {length} bytes, and has {len(image)}")
    _check(eye in EYES, f"its eye label is {eye}")
    _check(form in ENCODED or form in RAW_CHANNELS, f"its image format is {form}")
    raw = None
    if channels := RAW_CHANNELS.get(form):
        size = 1 if depth in (8, 24) else 2
        _check(length == width * height * channels * size, f"{length} bytes aren't {width}x{height} at {depth} bits")
        raw = (f">u{size}", channels)
    return Representation(
        EYES[eye], width, height, raw, orientation & 3 == FLIPPED, orientation >> 2 & 3 == FLIPPED, image
    )


def _check(holds: bool, otherwise: str) -> None:
    if not holds:
        raise _damaged(otherwise)


def _damaged(cause: str) -> UnreadableImage:
    return UnreadableImage(f"the ISO/IEC 19794-6 record is cut off or damaged: {cause}")
