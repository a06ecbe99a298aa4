from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyeer import cmc_stats, eer_stats

from irisray.data.protocols import PROTOCOLS, split
from irisray.data.records import Record
from irisray.evaluation import trial as trials
from irisray.evaluation.summary import summarise
from irisray.evaluation.tally import Tally
from irisray.matching.samples import Sample
from irisray.metrics import Curve, error_against_reject

NAN = np.nan


def trial_of(probes, references):
    """Each letter or number is the subject of one image."""
    sides = (("vis", probes), ("nir", references))
    records = [
        Record(f"{s}{n}", Path(f"{s}{n}"), str(who), "left", s) for s, side in sides for n, who in enumerate(side)
    ]
    return trials.Trial(split(records, PROTOCOLS["default"]), PROTOCOLS["default"])


def random_case(seed, people=30, shots=2, shift=2.5):
    subjects = [f"{person:04}" for person in range(people) for _ in range(shots)]
    mated = np.equal.outer(subjects, subjects)
    scores = np.random.default_rng(seed).normal(shift * mated).astype(np.float32)
    return trial_of(subjects, subjects), scores, mated, subjects


def measure(trial, scores):
    return Tally(trial, np.array(scores, np.float32)).measure(np.ones(len(trial.probes), int))


def test_rates_worked_by_hand():
    curve = Curve.of(np.array([-np.inf, 3, 6, 8, 9]), np.array([-np.inf, 0, 1, 1, 2, 2, 3, 4, 5, 7]))
    assert curve.fnmr.tolist() == [0.2, 0.4, 0.6, 0.8, 1]
    assert curve.fmr.tolist() == [0.4, 0.1, 0, 0, 0]
    assert (curve.eer(), curve.fnmr_at(0.4), curve.fnmr_at(0.3)) == (0.4, 0.2, 0.4)
    assert curve.auc() == pytest.approx((0 + 6 + 9 + 10 + 10) / 50)
    assert curve.fnmr_at(0.2) is None  # Ten impostors can't support it.


def test_a_matcher_that_gives_one_score_or_none_has_no_merit():
    assert Curve.of(np.ones(5), np.ones(9)).eer() == Curve.of(np.full(5, -np.inf), np.zeros(9)).eer() == 1


def test_ranks_count_eyes_and_a_failed_probe_is_a_miss():
    scores = [[5, 1, 6, 7, 0], [0, 0, 9, 0, 9], [NAN] * 5, [1, 2, 3, 4, 8], [9, 9, 9, 9, 9]]
    tally, everyone = Tally(trial_of("abccz", "aabbc"), np.array(scores, np.float32)), np.ones(5, int)
    # a is second behind two images of b, b ties with c, one c failed, and z has no mate.
    assert [tally.cmc(everyone, rank) for rank in (1, 2, 3)] == [1 / 4, 3 / 4, 3 / 4]


def test_fpir_counts_each_searchs_best_stranger_once():
    subjects = [f"{person:02}" for person in range(30)]
    scores = np.zeros((30, 30))
    scores[:3, 10:20] = 20  # Three searches raise ten false alarms each: an FPIR of 0.1.
    scores[3, 10] = 10
    np.fill_diagonal(scores, [5] * 6 + [15] * 24)
    measures = measure(trial_of(subjects, subjects), scores)
    assert (measures["fnir_at_fpir_0.1"], measures["fnir_at_fpir_0.01"]) == (6 / 30, None)


def test_without_strangers_no_error_rate_is_measurable():
    measures = measure(trial_of("aa", "aa"), np.ones((2, 2)))
    assert {name for name, value in measures.items() if value is not None} == {"rank_1", "rank_5", "rank_10"}


@given(st.integers(0, 2**32), st.sampled_from([(30, 2), (12, 12)]), st.floats(0.5, 4))
def test_measures_agree_with_pyeer(seed, sizes, shift):
    trial, scores, mated, subjects = random_case(seed, *sizes, shift)
    measures, genuine, impostor = measure(trial, scores), scores[mated].astype(float), scores[~mated].astype(float)
    _, fmr, fnmr = eer_stats.calculate_roc(genuine.tolist(), impostor.tolist())
    step = 1 / len(genuine)
    assert measures["eer"] == pytest.approx(eer_stats.get_eer_values(fmr, fnmr)[3], abs=step, rel=0.005)
    assert measures["fnmr_at_fmr_0.01"] == pytest.approx(fnmr[fmr <= 0.01].min(), rel=0.005)
    assert measures["auc"] == pytest.approx(eer_stats.calculate_roc_auc(fmr, fnmr), abs=0.002)
    moments = genuine.mean(), genuine.std(), impostor.mean(), impostor.std()
    assert measures["d_prime"] == pytest.approx(eer_stats.get_decidability_value(*moments))
    by_eye = scores.reshape(len(scores), sizes[0], -1).max(axis=2)
    lists = {
        probe: ([subjects[probe]], sorted(zip(sorted(set(subjects)), row, strict=True), key=lambda one: -one[1]))
        for probe, row in enumerate(by_eye)
    }
    cmc = cmc_stats.get_cmc_curve(lists, 10)
    assert [measures[f"rank_{rank}"] for rank in (1, 5, 10)] == pytest.approx([cmc[0], cmc[4], cmc[9]])


def test_the_size_of_a_block_changes_nothing(monkeypatch):
    trial, scores, *_ = random_case(0)
    whole = measure(trial, scores)
    monkeypatch.setattr(trials, "PAIRS_AT_ONCE", 400)
    assert measure(trial, scores) == whole


def test_intervals_come_from_people_and_breakdowns_from_their_own_probes():
    # Two people of ten always fail. Counting their 720 pairs as independent would give an interval 5 points wide.
    trial, scores, mated, _ = random_case(0, people=10, shots=6, shift=20)
    scores[:12][mated[:12]] = -20
    samples = [Sample(traits={"grey_level": index}) for index in range(120)]
    summary = summarise(trial, Tally(trial, scores), samples)
    low, high = summary["intervals"]["eer"]
    assert (summary["eer"], low, high >= 0.4) == (0.2, 0, True)
    groups = [(one["group"], one["probes"], one["eer"]) for one in summary["breakdowns"]["darkness"]]
    assert groups == [("darkest", 20, 0.6), ("middle", 20, 0), ("lightest", 20, 0)]
    assert "fnmr_at_fmr_0.0001" in summary["not_measurable"]


def test_error_against_reject_in_a_case_worked_by_hand():
    # Of 20 pairs, the two lowest scores are missed. One has the lowest quality, and one is in the best half.
    scores, quality = np.arange(20.0), np.arange(20.0)
    quality[[1, 15]] = 15, 1
    steps = error_against_reject(scores, quality)
    assert [steps[0], steps[1], steps[10]] == [
        {"rejected": 0, "fnmr": 2 / 20},
        {"rejected": pytest.approx(0.05), "fnmr": 1 / 19},
        {"rejected": 0.5, "fnmr": 1 / 10},
    ]
    assert {step["fnmr"] for step in error_against_reject(scores, np.ones(20))} == {0.1}
