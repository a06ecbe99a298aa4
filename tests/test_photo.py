import io
import tracemalloc

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

import irisray
from irisray.data.simulator import make_eye, take_photo
from irisray.errors import SeveralEyes, UnreadableImage
from irisray.eye.photo import MAX_BYTES, infer_spectrum, load_photo

NIR, VIS = (take_photo(make_eye(1, 0, 0), spectrum, 0).pixels for spectrum in ("nir", "vis"))


def saved(pixels, kind="PNG", mode=None, **options):
    file = io.BytesIO()
    Image.fromarray(pixels).convert(mode).save(file, kind, **options)
    return file.getvalue()


def deep(pixels, white, suffix):
    return cv2.imencode(suffix, np.rint(pixels[..., ::-1] * (white / 255)).astype(np.uint16))[1].tobytes()


@pytest.mark.parametrize(
    ("image", "expected"),
    [
        (saved(VIS, "BMP"), VIS),
        (saved(VIS, "TIFF"), VIS),
        (saved(VIS, "WEBP", lossless=True), VIS),
        (saved(VIS, mode="RGBA"), VIS),
        (saved(VIS, "JPEG2000"), VIS),
        (saved(VIS, "TIFF", mode="CMYK"), VIS),
        (deep(VIS, 65535, ".png"), VIS),
        (deep(VIS, 4095, ".png"), VIS),
        (deep(VIS, 1023, ".tif"), VIS),
        (deep(VIS, 4095, ".ppm"), VIS),
        (saved(NIR.astype(np.uint16) * 257, "TIFF", tiffinfo={262: 0}), 255 - NIR),
        (saved(VIS, "TIFF", save_all=True, append_images=[Image.fromarray(VIS[::8, ::8])]), VIS),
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


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "TIFF", "WEBP", "HEIF"])
def test_exif_rotation_is_undone(kind):
    exif = Image.Exif()
    exif[0x0112] = 6
    assert np.abs(load_photo(saved(np.rot90(VIS), kind, exif=exif.tobytes())) - VIS.astype(int)).mean() < 4


def test_a_folder_of_lossy_copies_gives_one_decision(tmp_path):
    copies = {
        "a.JPG": ("JPEG", None),
        "глаз.jpeg": ("JPEG", "CMYK"),
        "目.WebP": ("WEBP", None),
        "d.HEIC": ("HEIF", None),
    }
    vis, nir = (take_photo(make_eye(1, 1, 0), spectrum, 0).pixels for spectrum in ("vis", "nir"))
    (folder := tmp_path / "photos").mkdir()
    for name, (kind, mode) in copies.items():
        (folder / name).write_bytes(saved(vis, kind, mode, quality=90))
    for stray in ("Thumbs.db", "._a.JPG", "notes.txt"):
        (folder / stray).write_bytes(b"no picture")
    gallery = irisray.Gallery(tmp_path / "gallery")
    gallery.enroll(nir, subject="a")
    assert [(one.decision, one.spectrum) for one in gallery.identify(folder)] == [("match", "vis")] * len(copies)


@pytest.mark.parametrize("kind", ["TIFF", "HEIF"])
def test_a_file_of_several_photos_is_not_taken_for_its_first(kind):
    with pytest.raises(SeveralEyes, match="several pages"):
        load_photo(
            saved(VIS, kind, save_all=True, append_images=[Image.fromarray(one) for one in (VIS[::4, ::4], NIR)])
        )


@pytest.mark.parametrize(("white", "kind", "hot"), [(1023, np.uint16, 65535), (1, np.float32, 1.05)])
def test_one_pixel_past_white_doesnt_darken_the_rest(white, kind, hot):
    pixels = (NIR * (white / 255)).astype(kind)
    pixels[0, 0] = hot
    assert np.abs(load_photo(pixels)[1:] - NIR[1:].astype(int)).max() <= 1


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.png").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    tracemalloc.start()
    with pytest.raises(UnreadableImage, match="50 MB"):
        load_photo(tmp_path / "huge.png")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1_000_000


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


@given(st.sampled_from(["PNG", "JPEG", "BMP", "TIFF", "WEBP", "JPEG2000", "HEIF"]), st.floats(0, 0.9))
def test_a_file_cut_anywhere_is_refused(kind, kept):
    content = saved(VIS[::4, ::4], kind)
    with pytest.raises(UnreadableImage):
        load_photo(content[: int(kept * len(content))])


def test_colour_is_taken_for_vis_and_grey_for_nir_even_with_a_tint():
    tinted = (NIR[..., None] * [0.95, 0.8, 1.0]).astype(np.uint8)
    assert [infer_spectrum(photo) for photo in (VIS, NIR, tinted)] == ["vis", "nir", "nir"]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_jpeg_is_turned_as_pillow_turns_it(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    content = saved(VIS[::4, ::4], "JPEG", exif=exif)
    assert np.array_equal(load_photo(content), ImageOps.exif_transpose(Image.open(io.BytesIO(content))))
