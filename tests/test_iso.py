import io
import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import irisray
from irisray.data.simulator import make_eye, take_photo
from irisray.data.sources import collect
from irisray.errors import SeveralEyes, SourceError, UnreadableImage, UnusableImage
from irisray.eye.photo import load_photo

LEFT, RIGHT = (take_photo(make_eye(1, 0, side), "nir", 0).pixels for side in (0, 1))
SMALL = LEFT[::6, ::8]


def image(pixels, eye=0, form=14, orientation=0, blocks=1, size=None):
    """One representation, written field by field at the standard's offsets."""
    file = io.BytesIO()
    if form in (2, 4):
        file.write(pixels.astype(pixels.dtype.newbyteorder(">")).tobytes())
    else:
        Image.fromarray(pixels).save(file, {10: "JPEG2000", 14: "PNG"}[form])
    content, q = file.getvalue(), 5 * blocks
    header = bytearray(52 + q)
    struct.pack_into(">I", header, 0, len(header) + len(content))
    header[18], header[21 + q], header[22 + q], header[23 + q], header[24 + q] = blocks, eye, 1, form, orientation
    struct.pack_into(">HHB", header, 25 + q, *(size or pixels.shape[1::-1]), 8 * pixels.itemsize)
    struct.pack_into(">I", header, 48 + q, len(content))
    return bytes(header) + content


def record(*images, version=b"020\0"):
    body = b"".join(images)
    return b"IIR\0" + version + struct.pack(">IHBB", 16 + len(body), len(images), 0, len(images)) + body


@pytest.mark.parametrize(
    "content",
    [
        image(SMALL),
        image(SMALL, form=10, blocks=0),
        image(SMALL, form=2, blocks=3),
        image(SMALL.astype(np.uint16) * 257, form=2),
        image(np.dstack([SMALL] * 3), form=4),
        image(SMALL[:, ::-1], orientation=0b01000110),
        image(SMALL[::-1], orientation=0b10001001),
    ],
    ids=["png", "jp2", "raw", "raw 16-bit", "raw rgb", "mirrored", "upside down"],
)
def test_a_record_gives_its_upright_pixels(content):
    assert np.array_equal(load_photo(record(content)), SMALL)


def test_a_record_of_both_eyes_enrols_each_under_its_own_label(tmp_path):
    (tmp_path / "in").mkdir()
    (file := tmp_path / "in" / "both.ISO").write_bytes(record(image(RIGHT, eye=1), image(LEFT, eye=2)))
    gallery = irisray.Gallery(tmp_path / "gallery")
    results = gallery.enroll(tmp_path / "in", subject="a")
    assert [(one.path, one.eye, one.status) for one in results] == [
        (f"{file}#1", "right", "enrolled"),
        (f"{file}#2", "left", "enrolled"),
    ]
    assert gallery.identify(LEFT)[0].candidates[0].eye == "left"
    with pytest.raises(SeveralEyes, match="holds 2 images"):
        irisray.read_eye(file)


def test_a_manifests_eye_picks_from_a_record_and_must_agree_with_it(tmp_path):
    (tmp_path / "both.iso").write_bytes(record(image(RIGHT, eye=1), image(LEFT, eye=2)))
    (tmp_path / "right.bin").write_bytes(record(image(RIGHT, eye=1)))
    (manifest := tmp_path / "list.csv").write_text("path,eye\nboth.iso,left\n")
    (chosen,) = collect(manifest)
    assert chosen.name == "both.iso"
    assert np.array_equal(load_photo(chosen.image, chosen.part), LEFT)
    manifest.write_text("path,eye\nboth.iso,left\nboth.iso,right\n")
    assert [one.part for one in collect(manifest)] == [1, 0]
    manifest.write_text("path,eye\nright.bin,left\n")
    with pytest.raises(SourceError, match="its own header says right"):
        collect(manifest)


def test_a_masked_image_matches_its_whole_one_and_has_no_sclera_contrast():
    photo = take_photo(make_eye(1, 0, 0), "nir", 1)
    x, y = photo.iris.grid(*photo.pixels.shape)
    painted = np.where(np.hypot(x, y) > 1.02, 200, photo.pixels).astype(np.uint8)
    painted[(y < -0.5 + 0.2 * x * x) | (y > 0.8 - 0.15 * x * x)] = 128
    rows, columns = np.nonzero((np.abs(x) < 1.6) & (np.abs(y) < 1.2))
    masked = record(image(painted[rows[0] : rows[-1], columns[0] : columns[-1]], form=10))
    eye = irisray.read_eye(masked)
    assert "iris_sclera_contrast" not in eye.quality
    assert not eye.strip.mask[-30:, 374:394].any()
    assert irisray.verify(masked, LEFT).decision == "match"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (record(image(SMALL), version=b"010\0"), "2005 edition"),
        (record(image(SMALL), version=b"030\0"), "version"),
        (record(), "holds 0 images"),
        (record(image(SMALL))[:-1], "cut off"),
        (record(image(SMALL, eye=3)), "eye label is 3"),
        (record(image(SMALL, size=(90, 90))), "says that its image is 90x90, and it is 80x80"),
        (record(image(SMALL, form=2, size=(90, 90))), "aren't 90x90"),
        (record(image(SMALL, size=(65535, 65535))), "64 megapixels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_record_is_refused_with_its_cause(content, cause):
    with pytest.raises(UnreadableImage, match=cause):
        load_photo(content)


@settings(max_examples=600)
@given(
    st.sampled_from([record(image(SMALL, form=form)) for form in (2, 10, 14)] + [record(*[image(SMALL)] * 2)]),
    st.dictionaries(st.integers(4, 130), st.integers(0, 255), max_size=4),
    st.none() | st.integers(4, 200),
)
def test_a_damaged_record_gives_pixels_or_a_named_refusal(content, changes, cut):
    damaged = bytearray(content)
    for place, byte in changes.items():
        damaged[place] = byte
    if cut:
        damaged = damaged[:8] + struct.pack(">I", cut) + damaged[12:cut]
    for one in collect(bytes(damaged)):
        try:
            pixels = load_photo(one.image, one.part)
        except UnusableImage:
            continue
        assert (pixels.dtype, pixels.shape[:2]) == (np.uint8, SMALL.shape)
