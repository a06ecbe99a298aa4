import json
from dataclasses import replace

import numpy as np
import pytest
import tomli_w
from hypothesis import given
from hypothesis import strategies as some
from scipy import stats
from scipy.interpolate import RegularGridInterpolator
from sklearn.svm import NuSVR

import irisray
from irisray.errors import ModelError
from irisray.gabor.settings import GaborSettings
from irisray.matching.fusion import SCORES, Fusion
from irisray.matching.model import load_model
from irisray.matching.threshold import threshold
from irisray.training.fusion import KERNELS, SvrSettings, fit_fusion
from irisray.training.shots import Shots

SAME = np.eye(30, dtype=bool)
PAIRS = Shots([], [], SAME, ~SAME, np.arange(30), {})
QUICK = {"costs": [1.0], "nus": [0.5], "gammas": [2.0]}


def evidence_of(count):
    rng = np.random.default_rng(count)
    return rng.gumbel(1, 0.3, (30, 30, count)) + SAME[..., None] * rng.uniform(0.5, 5, (30, 30, count))


def fitted(kernel, count=2):
    return fit_fusion(evidence_of(count), PAIRS, SvrSettings(SCORES[:count], (kernel,), (1.0,), (0.5,), (4.0,)))


@pytest.fixture(scope="module", params=[*((kernel, 2) for kernel in KERNELS), ("rbf", 1), ("rbf", 3), ("linear", 4)])
def fusion(request):
    return fitted(*request.param)


def test_inside_its_bounds_a_fusion_interpolates_as_scipy_does(fusion):
    axes = np.linspace(*fusion.bounds, len(fusion.table)).T
    points = np.r_[np.random.default_rng(0).uniform(*fusion.bounds, (200, len(fusion.scores))), fusion.bounds]
    assert fusion(points) == pytest.approx(RegularGridInterpolator(axes, fusion.table)(points), abs=1e-5)


@given(seed=some.integers(0, 1000), spread=some.sampled_from([1, 5, 100]))
def test_a_better_score_always_fuses_higher_even_far_beyond_what_was_seen(fusion, seed, spread):
    rng = np.random.default_rng(seed)
    points = rng.normal(2, spread, (300, len(fusion.scores)))
    for step in spread / 10 * np.eye(len(fusion.scores)):
        assert (fusion(points + step) > fusion(points)).all()


@pytest.mark.parametrize(("kernel", "tolerance"), [("linear", 0.001), ("rbf", 0.03)])
def test_on_its_examples_a_fusion_follows_scikit_learns_regression_which_itself_falls_beyond_them(kernel, tolerance):
    fusion, scores = fitted(kernel), evidence_of(2).reshape(-1, 2)
    inputs = (scores - scores.min(axis=0)) / np.ptp(scores, axis=0)
    regression = NuSVR(kernel=kernel, gamma=4.0).fit(inputs, SAME.ravel())
    assert np.abs(fusion(scores) - 0.01 * inputs.sum(axis=1) - regression.predict(inputs)).mean() < tolerance
    best, better = regression.predict([[0.8, 0.8], [3, 3]])
    assert (better < best) == (kernel == "rbf")


def test_strangers_pass_a_fused_threshold_no_more_often_than_promised(fusion):
    strangers = 0.7 * stats.norm.ppf(np.random.default_rng(0).random((300_000, len(fusion.scores))) ** (1 / 30)) - 0.3
    for rate in (0.01, 0.0003):
        assert np.mean(fusion(strangers) > threshold(strangers[:2000], fusion, rate, 1)) < 1.3 * rate


def test_a_linear_fusions_threshold_is_that_of_its_own_scores():
    fusion, strangers = fitted("linear"), evidence_of(2)[~SAME]
    alone = threshold(fusion(strangers)[:, None], Fusion.plain(("elastic",)), 0.01, 10**6)
    assert threshold(strangers, fusion, 0.01, 10**6) == pytest.approx(alone, rel=1e-4)


def test_the_command_fits_only_on_people_whom_the_encoders_never_saw(cli, people, tmp_path):
    def run(seen, out):
        replace(load_model(), history=[{"part": "cpgan", "data": {"subjects": seen}}]).save(tmp_path / "start")
        return cli("train", "fusion", people / "all.csv", "--from", tmp_path / "start", "--preset", "paper", *out)

    everyone = [f"sim11-{n:05}" for n in range(8)]
    done = run(everyone[:3], ("--out", tmp_path / "out"))
    record = json.loads((tmp_path / "out/model.json").read_text())["fusions"]["gabor-svr"]
    assert (done.status, record["data"]["subjects"], record["pairs"]) == (0, everyone[3:], [10, 90])
    assert list(record["d_prime"]) == list(KERNELS)
    assert f"with the {record['chosen']['kernel']} kernel" in done.out
    assert "holds another run" in run(everyone[:4], ("--out", tmp_path / "out")).err
    assert "were not fitted to, and found 1" in run(everyone[1:], ("--out", tmp_path / "other")).err


def test_a_gallery_decides_on_the_score_that_score_gives_whichever_scores_are_fused(cli, people, enrolled, tmp_path):
    settings = {"default": {"scores": list(SCORES), "kernels": ["rbf"], **QUICK}, "images": 64}
    (config := tmp_path / "all.toml").write_text(tomli_w.dumps(settings))
    replace(load_model(), gabor=GaborSettings(32, 2, 1, 2)).save(start := tmp_path / "start")
    options = ("--matcher", "default", "--config", config, "--from", start)
    assert cli("train", "fusion", *options, "--out", tmp_path / "model").status == 0
    with irisray.Gallery(tmp_path / "gallery", tmp_path / "model") as gallery:
        gallery.enroll(people / "nir.csv")
        results = gallery.identify(people / "vis.csv")
    scores = irisray.score(people / "vis.csv", people / "nir.csv", model=tmp_path / "model")
    assert [one.candidates[0].score for one in results] == pytest.approx(scores.max(axis=1), abs=1e-5)
    assert np.mean(scores.argmax(axis=1) == np.arange(16)) > 0.9
    with pytest.raises(ModelError, match="can't be compared"):
        irisray.Gallery(enrolled, tmp_path / "model").identify(people / "vis.csv")


def test_another_fusion_of_the_same_features_needs_no_new_gallery(enrolled, people, rows):
    model, photo = load_model(), people / rows["vis"][0]["path"]
    elastic = replace(model, fusions={"default": Fusion.plain(("elastic",))})
    (found,) = irisray.Gallery(enrolled, elastic).identify(photo)
    assert found.candidates[0].score == irisray.score(photo, people / "nir.csv", matcher="elastic").max()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"default": {"scores": ["elastic", "elastic"]}}, "each once"),
        ({"gabor_svr": {"kernels": ["cubic"]}}, "kernels must be from linear"),
        ({"gabor_svr": {"nus": [2]}}, "nus above 0 and at most 1"),
        ({"gabor_svr": {"costs": []}}, "setting 'costs' must be like"),
        ({"matchers": ["cpgan"]}, "a fusion is for default or gabor-svr"),
    ],
)
def test_wrong_settings_are_refused(settings, cause, cli, tmp_path):
    (tmp_path / "wrong.toml").write_text(tomli_w.dumps(settings))
    done = cli("train", "fusion", "--config", tmp_path / "wrong.toml", "--out", tmp_path / "out")
    assert (done.status, cause in done.err, (tmp_path / "out").exists()) == (2, True, False)
