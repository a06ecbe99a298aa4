import numpy as np
import pytest
from scipy import ndimage

from irisray import read_eye
from irisray.data.simulator import make_eye, take_photo
from irisray.eye.geometry import Circle
from irisray.eye.outline import LIDS, Outline
from irisray.eye.strip import Strip, strip_of, unwrap
from irisray.eye.texture import TextureSettings, texture_of


def outline(pupil, iris, lid=-2.0):
    cover = np.zeros((140, 140, 3), np.float32)
    cover[np.linspace(-1.39, 1.39, 140) < lid, :, LIDS] = 1
    return Outline(pupil, iris, cover, iris, 1.0)


def test_the_strip_is_daugmans_rubber_sheet():
    picture = ndimage.gaussian_filter(np.random.default_rng(0).uniform(0, 255, (300, 300)), 3).astype(np.float32)
    strip = unwrap(picture, outline(Circle(155, 148, 40), Circle(150, 150, 110)), "nir")
    depth, direction = (np.arange(64)[:, None] + 0.5) / 64, np.exp(2j * np.pi * np.arange(512) / 512)
    places = (1 - depth) * (155 + 148j + 40 * direction) + depth * (152 + 149.2j + 0.95 * 110 * direction)
    assert strip.pixels == pytest.approx(ndimage.map_coordinates(picture, [places.imag, places.real], order=1), abs=0.2)


def test_lids_highlights_and_the_outside_of_the_frame_are_masked():
    picture = np.full((300, 240), 100, np.uint8)
    picture[215:225, 145:155] = 255
    mask = unwrap(picture, outline(Circle(150, 150, 40), Circle(150, 150, 110), lid=-0.45), "vis").mask
    right, down, left, up = (mask[:, column] for column in (0, 128, 256, 384))
    assert left.all()
    assert [right[0], right[-1], down[0], down[28], up[0], up[20]] == [True, False, True, False, True, False]


def test_texture_turns_with_the_strip_and_ignores_what_is_masked():
    strip = read_eye(take_photo(make_eye(2, 0, 0), "nir", 0).pixels).strip
    texture = texture_of(strip, TextureSettings())
    painted = np.where(strip.mask, strip.pixels, 255)
    turned = texture_of(Strip(np.roll(painted, 64, 1), np.roll(strip.mask, 64, 1), "nir"), TextureSettings())
    assert np.corrcoef(np.roll(texture, 32, 1).ravel(), turned.ravel())[0, 1] > 0.9999


def test_what_the_cornea_mirrors_is_taken_off_a_brown_iris_and_other_pictures_keep_their_red():
    rng = np.random.default_rng(0)
    texture, mirrored = (ndimage.gaussian_filter(rng.normal(0, 40, (64, 512)), 3).astype(np.float32) for _ in range(2))
    everywhere = np.ones((64, 512), bool)
    brown = np.dstack([90 + 3 * texture + mirrored, 50 + mirrored, 25 + mirrored])
    assert np.std(strip_of(brown, everywhere, "vis").pixels - 3 * texture) < 0.5 * np.std(mirrored)
    blue = np.dstack([90 + texture, 110 + mirrored, 130 + mirrored])
    compressed = np.dstack([90 + texture, 50 + texture, 25 + texture])
    for picture in (blue, compressed):
        assert np.array_equal(strip_of(picture, everywhere, "vis").pixels, picture[..., 0])
