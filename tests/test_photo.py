import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from irisray.data.simulator import make_eye, take_photo
from irisray.errors import UnreadableImage
from irisray.eye.photo import MAX_BYTES, infer_spectrum, load_photo

NIR, VIS = (take_photo(make_eye(1, 0, 0), spectrum, 0).pixels for spectrum in ("nir", "vis"))


def saved(pixels, kind="PNG", mode=None, **options):
    file = io.BytesIO()
    Image.fromarray(pixels).convert(mode).save(file, kind, **options)
    return file.getvalue()


@pytest.mark.parametrize(
    ("image", "expected"),
    [
        (saved(VIS, "BMP"), VIS),
        (saved(VIS, "TIFF"), VIS),
        (saved(VIS, "WEBP", lossless=True), VIS),
        (saved(VIS, mode="RGBA"), VIS),
        (saved(NIR, mode="RGB"), NIR),
        (saved(NIR, mode="P"), NIR),
        (saved(NIR, mode="LA"), NIR),
        (saved(NIR.astype(np.uint16) * 257), NIR),
        (np.rint(NIR * (4095 / 255)).astype(np.uint16), NIR),
        (VIS / 255, VIS),
        (VIS.astype(np.float32), VIS),
        (NIR[..., None], NIR),
    ],
    ids=lambda value: type(value).__name__,
)
def test_each_way_of_saving_a_picture_gives_its_pixels(image, expected):
    assert np.array_equal(load_photo(image), expected)


def test_exif_rotation_is_undone():
    exif = Image.Exif()
    exif[0x0112] = 6
    assert np.array_equal(load_photo(saved(np.rot90(VIS), exif=exif)), VIS)


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (b"", "empty"),
        (b"path,subject\n", "not an image"),
        (saved(VIS)[:5000], "cut off"),
        (saved(VIS, "JPEG")[:5000], "cut off"),
        (saved(NIR, "BMP")[:200_000], "cut off"),
        (bytes(MAX_BYTES + 1), "50 MB"),
        (saved(np.zeros((8100, 8100), bool)), "64 megapixels"),
        (saved(NIR[:20]), "too small"),
        (np.zeros((64, 4000), np.uint8), "too narrow"),
        (np.zeros((3, 100, 100)), "not a grey, RGB or RGBA"),
        (np.full((100, 100), np.nan), "not numbers"),
        ("no/such/file.png", "missing"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_image_is_refused_with_its_cause(image, cause):
    with pytest.raises(UnreadableImage, match=cause):
        load_photo(image)


@given(st.sampled_from(["PNG", "JPEG", "BMP", "TIFF", "WEBP", "JPEG2000"]), st.floats(0, 0.9))
def test_a_file_cut_anywhere_is_refused(kind, kept):
    content = saved(VIS[::4, ::4], kind)
    with pytest.raises(UnreadableImage):
        load_photo(content[: int(kept * len(content))])


def test_colour_is_taken_for_vis_and_grey_for_nir_even_with_a_tint():
    tinted = (NIR[..., None] * [0.95, 0.8, 1.0]).astype(np.uint8)
    assert [infer_spectrum(photo) for photo in (VIS, NIR, tinted)] == ["vis", "nir", "nir"]
