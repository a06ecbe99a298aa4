import cv2
import numpy as np
import pytest
from scipy import ndimage

from irisray import inspect, read_eye
from irisray.data.simulator import make_eye, take_photo
from irisray.errors import NoEyeFound
from irisray.eye.geometry import Circle, Lid, sample
from irisray.eye.lids import OPEN_LIDS, find_lids
from irisray.eye.strip import Strip, sheet, unwrap
from irisray.eye.texture import TextureSettings, texture_of

OPEN = (Lid(-2, 0, 0), Lid(2, 0, 0))


def miss(found, true, radius):
    return max(abs(found.x - true.x), abs(found.y - true.y), abs(found.r - true.r)) / radius


@pytest.mark.parametrize("spectrum", ["nir", "vis"])
def test_boundaries_and_masks_agree_with_the_simulators_truth(spectrum):
    pupils, irises, clean, kept = [], [], [], []
    for person in range(25):
        photo = take_photo(make_eye(2, person, 0), spectrum, 0)
        eye = read_eye(photo.pixels)
        pupils.append(miss(eye.outline.pupil, photo.pupil, photo.iris.r))
        irises.append(miss(eye.outline.iris, photo.iris, photo.iris.r))
        truth = sample(photo.mask.astype(np.float32), sheet(eye.outline.pupil, eye.outline.iris, spectrum)) > 0.5
        clean.append(truth[eye.strip.mask].mean())
        kept.append(eye.strip.mask[truth].mean())
        assert (eye.strip.spectrum, eye.strip.pixels.shape) == (spectrum, (64, 512))
    assert max(pupils) < 0.03
    assert np.median(irises) < 0.03
    assert max(irises) < 0.08
    assert np.mean(clean) > 0.95
    assert np.mean(kept) > 0.8


@pytest.mark.parametrize("scale", [0.5, 4])
@pytest.mark.parametrize("spectrum", ["nir", "vis"])
def test_circles_follow_the_photos_size(spectrum, scale):
    pixels = take_photo(make_eye(2, 1, 1), spectrum, 0).pixels
    plain = read_eye(pixels).outline.moved(scale)
    resized = read_eye(cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)).outline
    assert miss(resized.pupil, plain.pupil, plain.iris.r) < 0.02
    assert miss(resized.iris, plain.iris, plain.iris.r) < 0.02


@pytest.mark.parametrize("person", [32, 63, 86, 117, 250])
def test_a_light_eyes_ring_of_pigment_is_not_taken_for_its_limbus(person):
    photo = take_photo(make_eye(0, person, 0), "vis", 0)
    assert read_eye(photo.pixels).outline.iris.r == pytest.approx(photo.iris.r, rel=0.04)


def eyeless():
    rng = np.random.default_rng(0)
    target = cv2.circle(
        cv2.circle(np.full((480, 640), 200, np.uint8), (320, 240), 120, 100, -1), (320, 240), 45, 20, -1
    )
    clouds = cv2.GaussianBlur(rng.random((960, 1280, 3), np.float32), (0, 0), 20)
    return {
        "black": np.zeros((480, 640), np.uint8),
        "flat": np.full((480, 640, 3), (200, 120, 90), np.uint8),
        "noise": rng.integers(0, 256, (480, 640), np.uint8),
        "clouds": cv2.normalize(clouds, None, 0, 255, cv2.NORM_MINMAX),
        "text": cv2.putText(np.full((480, 640), 240, np.uint8), "O@o0", (20, 300), 0, 7, 0, 12),
        "target": target,
        "noisy target": (target + rng.normal(0, 4, target.shape)).clip(0, 255),
        "skin": take_photo(make_eye(2, 0, 0), "vis", 0).pixels[-90:],
    }


@pytest.mark.parametrize("name", eyeless())
def test_a_picture_with_no_eye_is_refused(name):
    with pytest.raises(NoEyeFound, match="no eye found"):
        read_eye(eyeless()[name])


def test_random_blobs_seldom_pass_for_an_eye_and_never_crash():
    pictures = []
    for seed in range(150):
        rng = np.random.default_rng(seed)
        clouds = cv2.GaussianBlur(rng.random((240, 320, 3), np.float32), (0, 0), rng.uniform(0.5, 7))
        blobs = np.tanh((clouds - clouds.mean()) / clouds.std() * rng.uniform(0.5, 3)) * 120 + 128
        pictures.append(cv2.resize(blobs if seed % 2 else blobs[..., 0], None, fx=4, fy=4).astype(np.uint8))
    assert sum(result.usable for result in inspect(pictures)) <= 1


def test_a_pupil_that_leaves_no_ring_has_no_lids():
    assert find_lids(np.zeros((200, 200), np.float32), Circle(100, 100, 70), Circle(100, 100, 80)) == OPEN_LIDS


def test_the_strip_is_daugmans_rubber_sheet():
    picture = ndimage.gaussian_filter(np.random.default_rng(0).uniform(0, 255, (300, 300)), 3).astype(np.float32)
    strip = unwrap(picture, Circle(155, 148, 40), Circle(150, 150, 110), OPEN, "nir")
    depth, direction = (np.arange(64)[:, None] + 0.5) / 64, np.exp(2j * np.pi * np.arange(512) / 512)
    places = (1 - depth) * (155 + 148j + 40 * direction) + depth * (150 + 150j + 0.96 * 110 * direction)
    assert strip.pixels == pytest.approx(ndimage.map_coordinates(picture, [places.imag, places.real], order=1), abs=0.2)


def test_lids_highlights_and_the_outside_of_the_frame_are_masked():
    picture = np.full((300, 240), 100, np.uint8)
    picture[215:225, 145:155] = 255
    mask = unwrap(picture, Circle(150, 150, 40), Circle(150, 150, 110), (Lid(-0.6, 0, 0), OPEN[1]), "vis").mask
    right, down, left, up = (mask[:, column] for column in (0, 128, 256, 384))
    assert left.all()
    assert [right[0], right[-1], down[0], down[28], up[0], up[20]] == [True, False, True, False, True, False]


def test_texture_turns_with_the_strip_and_ignores_what_is_masked():
    strip = read_eye(take_photo(make_eye(2, 0, 0), "nir", 0).pixels).strip
    texture = texture_of(strip, TextureSettings())
    painted = np.where(strip.mask, strip.pixels, 255)
    turned = texture_of(Strip(np.roll(painted, 64, 1), np.roll(strip.mask, 64, 1), "nir"), TextureSettings())
    assert np.corrcoef(np.roll(texture, 32, 1).ravel(), turned.ravel())[0, 1] > 0.9999
