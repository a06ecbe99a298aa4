import re

import cv2
import numpy as np
import pytest
from scipy import ndimage, stats

import irisray
from irisray import read_eye
from irisray.data.simulator import make_eye, take_photo
from irisray.errors import PoorQuality, SettingsError
from irisray.eye.gates import GATES
from irisray.eye.geometry import Circle
from irisray.eye.outline import LIDS, Outline
from irisray.eye.quality import LAPLACIAN, measure_photo, measure_strip
from irisray.eye.strip import unwrap

NIR, VIS = (take_photo(make_eye(2, 0, 0), spectrum, 0).pixels for spectrum in ("nir", "vis"))
NO_GATES = {spectrum: dict.fromkeys(GATES, -100) for spectrum in ("nir", "vis")}


def drawn(waves=()):
    """A pupil of 20 in an iris of 100 on a sclera of 180, whose upper half is under a lid."""
    pupil, iris = Circle(124, 103, 32, waves), Circle(120, 100, 80)
    points = Circle(0, 0, 1).grid(240, 233)
    picture = np.uint8(20 + 80 * (pupil.distance_past(points) > 0) + 80 * (iris.distance_past(points) > 0))
    cover = np.zeros((140, 140, 3), np.float32)
    cover[:70, :, LIDS] = 1
    return picture, Outline(pupil, iris, cover, iris, 0.7)


def test_the_iso_measures_of_a_drawn_eye_are_those_worked_by_hand():
    picture, outline = drawn()
    quality = measure_photo(picture, outline, outline, picture.shape)
    square = picture[20:181, 40:201].astype(float)
    power = np.mean(ndimage.correlate(square * 100 / square.mean(), LAPLACIAN)[4:-4:4, 4:-4:4] ** 2)
    assert quality == pytest.approx(
        {
            "iris_radius": 80,
            "certainty": 70,
            "iris_sclera_contrast": 100 * (180 - 100) / (180 + 100 - 2 * 20),
            "iris_pupil_contrast": 100 * 2 / (0.75 + 2),
            "pupil_circularity": 100,
            "grey_scale_utilisation": stats.entropy(np.bincount(picture.ravel()), base=2),
            "pupil_dilation": 40,
            "concentricity": 100 * (1 - 5 / 80),
            "margin_adequacy": 100 * (232 - 200) / (0.6 * 80),
            "sharpness": 100 * power**2 / (power**2 + 1_800_000**2),
        },
        rel=1e-4,
    )
    assert LAPLACIAN.sum() == 0
    assert measure_strip(unwrap(picture, outline, "nir"), 0.4)["usable_area"] == pytest.approx(50, abs=3)


def test_a_wave_of_one_pixel_costs_16_points_of_circularity():
    picture, outline = drawn(waves=(0, 0, 1 / 32))
    assert measure_photo(picture, outline, outline, picture.shape)["pupil_circularity"] == pytest.approx(84, abs=0.01)


@pytest.mark.parametrize("photo", [NIR, VIS], ids=["nir", "vis"])
def test_quality_falls_as_blur_grows_and_a_heavy_blur_is_refused(photo):
    blurred = [ndimage.gaussian_filter(photo, sigma, axes=(0, 1)) for sigma in (0, 1.5, 3, 4.5, 7)]
    qualities = [read_eye(one, gates=NO_GATES).quality for one in blurred]
    for name in ("sharpness", "detail", "score"):
        assert np.all(np.diff([quality[name] for quality in qualities]) < 0)
    with pytest.raises(PoorQuality, match=r"blurred: sharpness is [\d.]+, and must be at least 1.5 in \w+; focus on"):
        read_eye(blurred[-1])


def test_a_dim_or_enlarged_photo_is_no_less_sharp():
    plain = read_eye(NIR).quality["sharpness"]
    others = (np.rint(NIR * 0.4).astype(np.uint8), cv2.resize(NIR, None, fx=3, fy=3, interpolation=cv2.INTER_CUBIC))
    assert [read_eye(one).quality["sharpness"] for one in others] == pytest.approx([plain] * 2, rel=0.25)


def test_an_iris_that_is_too_small_is_refused_by_name():
    with pytest.raises(PoorQuality, match=r"iris_radius is \d\d.*at least 35.*come closer"):
        read_eye(cv2.resize(NIR, None, fx=0.22, fy=0.22, interpolation=cv2.INTER_AREA))


@pytest.mark.parametrize("name", GATES)
def test_each_measure_has_a_gate_for_each_spectrum(name):
    value = read_eye(VIS).quality[name]
    for limit, words in ((value + 1, "at least"), ([-1, value - 0.01], "at most")):
        with pytest.raises(PoorQuality, match=re.escape(f"{name} is {value:.3g}, and must be {words}")):
            read_eye(VIS, gates={"vis": {name: limit}})
    assert read_eye(VIS, gates={"nir": {name: value + 1}}).quality[name] == value


def test_a_gallery_keeps_its_first_gates_and_a_later_command_can_change_its_own(people, rows, cli, tmp_path):
    for name, least in (("strict", 100), ("loose", 0)):
        (tmp_path / f"{name}.toml").write_text(f"[vis]\nscore = {least}\n")
    gallery, probe = tmp_path / "gallery", people / rows["vis"][0]["path"]
    assert cli("enroll", gallery, people / "nir.csv", "--gates", tmp_path / "strict.toml").status == 0
    assert cli("identify", gallery, probe, "--gates", tmp_path / "loose.toml").status == 0
    assert "score is" in cli("identify", gallery, probe).out


def test_evaluations_cache_doesnt_outlive_a_change_of_gates(people, tmp_path):
    scores = sorted(one.quality["score"] for one in irisray.inspect(people / "vis.csv"))
    assert irisray.evaluate(people / "all.csv", tmp_path)["unusable"] == []
    gated = irisray.evaluate(people / "all.csv", tmp_path, gates={"vis": {"score": scores[3]}})
    assert len(gated["unusable"]) == 3
    assert gated["error_against_reject"][0]["fnmr"] == 3 / 16
    assert gated["error_against_reject"][-1]["fnmr"] == 0


@pytest.mark.parametrize(
    ("gates", "cause"),
    [
        ({"score": 3}, "table for each spectrum"),
        ({"vis": {"sharp": 3}}, "unknown gate 'sharp'"),
        ({"vis": {"score": "3"}}, "least value"),
        ({"vis": {"score": [5, 1]}}, "least value"),
        ({"vis": {"score": float("nan")}}, "least value"),
        ("no/such.toml", "can't be read"),
    ],
)
def test_bad_gates_are_refused(gates, cause):
    with pytest.raises(SettingsError, match=cause):
        read_eye(NIR, gates=gates)
