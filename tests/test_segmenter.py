import cv2
import numpy as np
import pytest

import irisray
from irisray import inspect, read_eye
from irisray.data.simulator import make_eye, take_photo
from irisray.errors import ModelError, NoEyeFound, PoorQuality, SettingsError, SeveralEyes
from irisray.eye.boundary import ANGLES, EdgeKind, polish
from irisray.eye.classical.lids import OPEN_LIDS, find_lids
from irisray.eye.geometry import Circle, sample, turn
from irisray.eye.strip import sheet

BOTH = pytest.mark.parametrize("segmenter", ["learned", "hough"])
SPECTRA = pytest.mark.parametrize("spectrum", ["nir", "vis"])


def miss(found, true, radius):
    return max(abs(found.x - true.x), abs(found.y - true.y), abs(found.r - true.r)) / radius


def assert_found(pixels, photo, scale=1.0, left=0, top=0, within=0.03):
    outline, iris = read_eye(pixels).outline, photo.iris.moved(scale).moved(1, left, top)
    assert miss(outline.pupil, photo.pupil.moved(scale).moved(1, left, top), iris.r) < within
    assert miss(outline.iris, iris, iris.r) < within + 0.015


def resized(pixels, scale):
    return cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)


@BOTH
@SPECTRA
def test_boundaries_and_masks_agree_with_the_simulators_truth(spectrum, segmenter):
    pupils, irises, clean, kept = [], [], [], []
    for person in range(25):
        photo = take_photo(make_eye(2, person, 0), spectrum, 0)
        eye = read_eye(photo.pixels, segmenter=segmenter)
        pupils.append(miss(eye.outline.pupil, photo.pupil, 1))
        irises.append(miss(eye.outline.iris, photo.iris, photo.iris.r))
        truth = sample(photo.mask.astype(np.float32), sheet(eye.outline.pupil, eye.outline.iris, spectrum)) > 0.5
        clean.append(truth[eye.strip.mask].mean())
        kept.append(eye.strip.mask[truth].mean())
        assert (eye.strip.spectrum, eye.strip.pixels.shape) == (spectrum, (64, 512))
    assert np.median(pupils) < 0.7  # In pixels.
    assert max(pupils) < 3
    assert np.median(irises) < 0.03
    assert max(irises) < (0.04 if segmenter == "learned" else 0.08)
    assert np.mean(clean) > (0.99 if segmenter == "learned" else 0.95)
    assert np.mean(kept) > 0.8


@SPECTRA
@pytest.mark.parametrize("radius", [40, 70, 250, 800])
def test_any_size_of_iris_is_found(spectrum, radius):
    photo = take_photo(make_eye(2, 1, 1), spectrum, 0)
    assert_found(resized(photo.pixels, radius / photo.iris.r), photo, radius / photo.iris.r)


@SPECTRA
@pytest.mark.parametrize("borders", [(1500, 100, 2400, 50), (0, 100, 0, 1800), (300, 300, 400, 400)])
def test_a_small_eye_is_found_anywhere_in_a_large_photo(spectrum, borders):
    photo = take_photo(make_eye(2, 3, 0), spectrum, 0)
    padded = cv2.copyMakeBorder(resized(photo.pixels, 0.4), *borders, cv2.BORDER_CONSTANT, value=(120, 100, 90))
    assert_found(padded, photo, 0.4, -borders[2], -borders[0])


def tight(pixels, x, y, photo):
    rows, columns = np.nonzero((x < 0.9) & (y < 1.05))
    return pixels[: rows[-1], : columns[-1]]


def black_frame(pixels, x, y, photo):
    return pixels * (np.hypot(x, y) < 1.2)[..., None]


def red_eye(pixels, x, y, photo):
    inside = photo.pupil.distance_past(Circle(0, 0, 1).grid(*x.shape)) < 0
    return np.where((inside & (y > -0.35))[..., None], np.maximum(pixels, np.uint8([200, 40, 40])), pixels)


def glare(pixels, x, y, photo):
    return cv2.add(pixels, np.dstack([np.uint8(255 * np.exp(-((np.hypot(x - 0.45, y - 0.2) / 0.25) ** 4)))] * 3))


def half_closed(pixels, x, y, photo):
    lowered = cv2.warpAffine(pixels, np.float32([[1, 0, 0], [0, 1, 0.8 * photo.iris.r]]), x.shape[::-1], borderMode=1)
    return np.where((y < -0.2 + 0.15 * x * x)[..., None], lowered, pixels)


def underexposed(pixels, x, y, photo):
    return np.rint(pixels * 0.4).astype(np.uint8)


def grey(pixels, x, y, photo):
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)


@pytest.mark.parametrize("change", [tight, black_frame, red_eye, glare, half_closed, underexposed, grey])
def test_hard_photos_of_blue_and_very_dark_eyes_need_no_settings(change):
    eyes = sorted((make_eye(3, person, 0) for person in range(30)), key=lambda eye: eye.melanin)
    for eye in (eyes[0], eyes[10], eyes[-1]):
        photo = take_photo(eye, "vis", 0)
        assert_found(change(photo.pixels, *photo.iris.grid(480, 640), photo), photo, within=0.04)


@pytest.mark.parametrize("turns", [1, 2])
def test_a_turned_photo_still_matches(turns):
    nir, vis = (take_photo(make_eye(2, 0, 0), spectrum, 0).pixels for spectrum in ("nir", "vis"))
    assert irisray.verify(np.rot90(vis, turns), nir, max_rotation=180).decision == "match"


@BOTH
@SPECTRA
def test_a_photo_of_two_eyes_says_where_they_are(spectrum, segmenter):
    right, left = (take_photo(make_eye(2, 4, side), spectrum, 0) for side in (1, 0))
    with pytest.raises(SeveralEyes, match="2 eyes") as refusal:
        read_eye(np.hstack([right.pixels, left.pixels]), segmenter=segmenter)
    places = [float(word.strip("(),:")) for word in str(refusal.value).split() if word.strip("(),:").isdigit()][1:]
    assert places == pytest.approx([right.iris.x, right.iris.y, 640 + left.iris.x, left.iris.y], abs=8)


def test_two_small_eyes_in_a_large_photo_are_both_seen():
    face = resized(np.hstack([take_photo(make_eye(2, 5, side), "vis", 0).pixels for side in (1, 0)]), 0.4)
    with pytest.raises(SeveralEyes):
        read_eye(cv2.copyMakeBorder(face, 900, 1500, 700, 700, cv2.BORDER_REPLICATE))


@BOTH
@pytest.mark.parametrize("person", [32, 63, 86, 117, 250])
def test_a_light_eyes_ring_of_pigment_is_not_taken_for_its_limbus(person, segmenter):
    photo = take_photo(make_eye(0, person, 0), "vis", 0)
    assert read_eye(photo.pixels, segmenter=segmenter).outline.iris.r == pytest.approx(photo.iris.r, rel=0.04)


def test_an_irregular_edge_is_fitted_to_a_tenth_of_a_pixel():
    true = Circle(100.3, 99.6, 50.2, (0.02, -0.01, 0.012, 0.0, 0.0, -0.008))
    picture = np.tanh(true.distance_past(Circle(0, 0, 1).grid(200, 200)) / 1.5) / 2
    kind = EdgeKind(0.03, 0.25, np.ones_like(ANGLES), (0.0,) * 9)
    fitted = polish(picture, polish(picture, Circle(101, 99, 49), kind), kind)
    assert np.abs(true.distance_past(fitted.points(turn(90)[None]))).max() < 0.1


def eyeless():
    rng = np.random.default_rng(0)
    disc = cv2.circle(np.full((480, 640), 200, np.uint8), (320, 240), 120, 100, -1)
    target = cv2.circle(disc.copy(), (320, 240), 45, 20, -1)
    clouds = cv2.GaussianBlur(rng.random((960, 1280, 3), np.float32), (0, 0), 20)
    photo = take_photo(make_eye(2, 0, 0), "vis", 0)
    _, y = photo.iris.grid(480, 640)
    return {
        "black": np.zeros((480, 640), np.uint8),
        "flat": np.full((480, 640, 3), (200, 120, 90), np.uint8),
        "noise": rng.integers(0, 256, (480, 640), np.uint8),
        "clouds": cv2.normalize(clouds, None, 0, 255, cv2.NORM_MINMAX),
        "text": cv2.putText(np.full((480, 640), 240, np.uint8), "O@o0", (20, 300), 0, 7, 0, 12),
        "disc": disc,
        "skin": photo.pixels[-90:],
        "closed": photo.pixels[(y[:, 0] < -0.95) | (y[:, 0] > 1.05)],
        "target": target,
        "noisy target": (target + rng.normal(0, 4, target.shape)).clip(0, 255),
    }


@BOTH
@pytest.mark.parametrize("name", eyeless())
def test_a_picture_with_no_open_eye_is_refused(name, segmenter):
    with pytest.raises((NoEyeFound, PoorQuality), match="no eye found"):
        read_eye(eyeless()[name], segmenter=segmenter)


@pytest.mark.parametrize(("segmenter", "allowed"), [("learned", 0), ("hough", 1)])
def test_random_blobs_dont_pass_for_an_eye_and_never_crash(segmenter, allowed):
    pictures = []
    for seed in range(100):
        rng = np.random.default_rng(seed)
        clouds = cv2.GaussianBlur(rng.random((240, 320, 3), np.float32), (0, 0), rng.uniform(0.5, 7))
        blobs = np.tanh((clouds - clouds.mean()) / clouds.std() * rng.uniform(0.5, 3)) * 120 + 128
        pictures.append(cv2.resize(blobs if seed % 2 else blobs[..., 0], None, fx=4, fy=4).astype(np.uint8))
    assert sum(result.usable for result in inspect(pictures, segmenter=segmenter)) <= allowed


def test_a_pupil_that_leaves_no_ring_has_no_lids():
    assert find_lids(np.zeros((200, 200), np.float32), Circle(100, 100, 70), Circle(100, 100, 80)) == OPEN_LIDS


def test_a_gallery_keeps_its_segmenter_and_refuses_the_other(people, rows, cli, tmp_path):
    assert cli("enroll", tmp_path, people / "nir.csv", "--segmenter", "hough").status == 0
    (found,) = irisray.Gallery(tmp_path).identify(people / rows["nir"][0]["path"])
    itself = irisray.score(*[people / rows["nir"][0]["path"]] * 2, segmenter="hough")
    assert found.candidates[0].score == pytest.approx(itself[0, 0])
    with pytest.raises(ModelError, match="can't be compared"):
        irisray.Gallery(tmp_path, segmenter="learned").enroll(people / "nir.csv")
    with pytest.raises(SettingsError, match="choose from learned, hough"):
        inspect(people / "nir.csv", segmenter="canny")
