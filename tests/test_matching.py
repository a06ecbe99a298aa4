import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
from scipy import stats

import irisray
from irisray.data.simulator import make_eye, take_photo, take_strip
from irisray.errors import ModelError, SettingsError
from irisray.matching.fusion import Fusion
from irisray.matching.matchers import make_matcher
from irisray.matching.model import SHIPPED, ModelSettings, load_model
from irisray.matching.threshold import Strangers, threshold, with_cohort
from irisray.settings import updated

EYE = make_eye(3, 1, 0)
NIR, VIS = (take_photo(EYE, spectrum, 0).pixels for spectrum in ("nir", "vis"))
PLAIN = Fusion.plain(("elastic",))
STRANGER = take_photo(make_eye(3, 2, 0), "nir", 0).pixels


@pytest.mark.parametrize(("rate", "comparisons"), [(0.01, 1), (0.01, 1000), (0.2, 10**6)])
def test_the_threshold_is_half_a_deviation_above_the_quantile_of_rices_law(rate, comparisons):
    squares = stats.gumbel_r(2 * np.log(1e6), 2)  # Rice's formula makes a maximum's square a Gumbel variable.
    scores = 0.3 * np.sqrt(squares.ppf((np.arange(5000) + 0.5) / 5000))
    quantile = 0.3 * np.sqrt(squares.ppf((1 - rate) ** (1 / comparisons)))
    found = threshold(scores[:, None], PLAIN, rate, comparisons)
    assert (found - quantile) / scores.std() == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("rotations", [10, 100])
@pytest.mark.parametrize("comparisons", [1, 1000, 10**7])
def test_the_best_of_gaussian_rotations_stays_under_the_threshold_but_not_by_far(rotations, comparisons):
    cohort = np.random.default_rng(0).standard_normal((512, rotations)).max(axis=1)
    true = stats.norm.isf(0.01 / comparisons / rotations)
    assert 0 < (threshold(cohort[:, None], PLAIN, 0.01, comparisons) - true) / cohort.std() < 5.5


def test_surprises_and_scores_undo_each_other():
    strangers = Strangers(stats.gumbel_r(1.3, 0.35).rvs((512, 1), random_state=0), PLAIN)
    surprises = np.array([-2, 0.7, 9.3, 18.4, 40, 80])
    assert strangers.surprise_at(np.array(list(map(strangers.score_at, surprises)))) == pytest.approx(surprises, abs=1)


@pytest.mark.parametrize(("fmr", "most"), [(1e-4, 0.005), (0.01, 0.1)])
def test_a_faint_reflection_that_two_photos_share_seldom_makes_strangers_match(fmr, most):
    rows, columns = np.indices((64, 512))
    panes = (
        ((columns // 9 + rows // 14) % 3 > 0) & (columns % 9 > 1) & (abs(columns - 100) < 36) & (abs(rows - 30) < 22)
    )
    light = cv2.GaussianBlur(panes.astype(np.float32), (0, 0), 0.8)

    def spoilt(person, spectrum):
        strip = take_strip(make_eye(4, person, 0), spectrum, 0)
        return replace(strip, pixels=strip.pixels + 0.25 * np.median(strip.pixels[strip.mask]) * light)

    matcher = make_matcher("default", load_model())
    templates = matcher.templates_of(spoilt(person, "nir") for person in range(40))
    passed = [
        probe.scores(templates) > threshold(probe.evidence(matcher.cohort)[0], matcher.fusion, fmr, 1)
        for probe in (matcher.probe(spoilt(person, "vis")) for person in range(40, 60))
    ]
    assert np.mean(passed) < most


def test_mates_in_the_cohort_leave_the_threshold_alone():
    scores = stats.gumbel_r(1.3, 0.35).rvs(512, random_state=0)
    clean, mixed = (threshold(one[:, None], PLAIN, 0.01, 1000) for one in (scores, np.r_[scores, [25.0] * 10]))
    assert mixed == pytest.approx(clean, rel=0.02)


@pytest.mark.parametrize("in_sight", [512, 140])
def test_strangers_pass_no_more_often_than_promised_however_much_is_hidden(in_sight):
    matcher, passed = make_matcher("default", load_model()), []
    templates = matcher.templates_of(take_strip(make_eye(4, n, 0), "nir", 0) for n in range(200))
    for person in range(60):
        strip = take_strip(make_eye(4, person, 1), "vis", 0)
        probe = matcher.probe(replace(strip, mask=strip.mask & (np.arange(512) < in_sight)))
        passed.append(probe.scores(templates) > threshold(probe.evidence(matcher.cohort)[0], matcher.fusion, 0.01, 1))
    assert 0.0002 < np.mean(passed) < 0.01


def test_verify_tells_a_mate_from_a_stranger_in_either_order():
    mate, stranger = irisray.verify(VIS, NIR), irisray.verify(VIS, STRANGER)
    assert (mate.decision, stranger.decision) == ("match", "no_match")
    assert irisray.verify(NIR, VIS) == mate


def test_a_vis_photo_saved_in_grey_still_matches():
    assert irisray.verify(cv2.cvtColor(VIS, cv2.COLOR_RGB2GRAY), NIR).decision == "match"


def test_wider_turns_and_mirrors_match_only_when_allowed():
    turn = cv2.getRotationMatrix2D((320, 240), 38, 1)
    turned, mirrored = cv2.warpAffine(NIR, turn, (640, 480), borderMode=cv2.BORDER_REPLICATE), NIR[:, ::-1]
    assert [irisray.verify(image, NIR).decision for image in (turned, mirrored)] == ["no_match", "no_match"]
    assert irisray.verify(turned, NIR, max_rotation=45).decision == "match"
    assert irisray.verify(mirrored, NIR, mirror=True).decision == "match"


def test_score_gives_nan_for_an_unusable_image():
    scores = irisray.score([VIS, b""], [NIR, STRANGER, b"junk"])
    assert np.isnan(scores).tolist() == [[False, False, True], [True, True, True]]
    assert scores[0, 0] > 2 * scores[0, 1]


def test_other_gates_share_a_models_networks_and_another_segmenter_does_not():
    model = replace(load_model())
    segmenter = model.with_gates({"vis": {"sharpness": 1}}).reader.segmenter()
    assert model.reader.segmenter() is segmenter
    assert load_model(model, "hough").reader.segmenter() is not segmenter


def test_the_shipped_model_is_small_and_its_cohort_is_what_the_code_makes_today():
    model = load_model()
    assert sum(file.stat().st_size for file in SHIPPED.iterdir()) < 10e6
    stored, fresh = (make_matcher("default", one).cohort for one in (model, with_cohort(model)))
    assert np.bitwise_count(stored["code"] ^ fresh["code"]).mean() < 0.1
    assert np.abs(stored["embedding"] - fresh["embedding"].astype(int)).mean() < 0.1


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("weights.safetensors", lambda content: content[:-1] + bytes([content[-1] ^ 1]), "altered or cut off"),
        ("model.json", lambda content: content[:50], "damaged"),
        ("model.json", lambda content: content.replace(b'"format": 3', b'"format": 9'), "format 3, not 9"),
    ],
)
def test_a_damaged_model_is_refused(tmp_path, name, change, message):
    folder = shutil.copytree(SHIPPED, tmp_path / "model")
    (folder / name).write_bytes(change((folder / name).read_bytes()))
    with pytest.raises(ModelError, match=message):
        load_model(folder)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"texture": {"fien": 1}}, "unknown setting 'fien'"),
        ({"dead_zone": "a"}, "must be like 0.5"),
        ({"network": {"stride": 3}}, "stride"),
    ],
)
def test_wrong_settings_are_refused(changes, message):
    with pytest.raises(SettingsError, match=message):
        updated(ModelSettings(), changes)
