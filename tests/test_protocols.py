from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest

from irisray.data.protocols import PROTOCOLS, split
from irisray.data.records import Record
from irisray.errors import SourceError
from irisray.evaluation.trial import Trial


def records(people, shots, spectra=("nir", "vis"), simultaneous=False):
    every = product(range(1, people + 1), ("left", "right"), spectra, range(1, shots + 1))
    return [
        Record(name, Path(name), f"{person:03}", eye, spectrum, capture=f"{eye}{shot}" if simultaneous else None)
        for person, eye, spectrum, shot in every
        for name in [f"{person}_{eye}_{spectrum}_{shot}"]
    ]


def trial(some, name="default", eyes=None, **options):
    return Trial(split(some, PROTOCOLS[name], eyes), PROTOCOLS[name], **options)


def test_polyus_pair_counts_follow_from_a_list_of_280_eyes(tmp_path):
    everyone = records(209, 15, simultaneous=True)
    (tmp_path / "eyes.csv").write_text("Subject;Eye\n" + "".join(f"{n:03};{e}\n" for n in range(1, 141) for e in "LR"))
    assert trial(everyone, "polyu", tmp_path / "eyes.csv").count() == (2_800, 1_953_000)
    assert trial(everyone, "polyu").count() == (418 * 10, 418 * 417 * 25)


@pytest.mark.parametrize(
    ("name", "people", "shots", "expected"),
    [("cross-eyed", 120, 8, (2_160, 516_240)), ("wvu", 1248, 1, (750, 561_750))],
)
def test_the_gan_papers_other_pair_counts(name, people, shots, expected):
    assert trial(records(people, shots, simultaneous=True), name).count() == expected


@pytest.mark.parametrize(
    ("name", "shots", "training", "test"),
    [("gabor-casia-v1", 7, 3, 4), ("gabor-casia-v4", 9, 5, 4), ("gabor-jlubr", 50, 25, 20)],
)
def test_the_gabor_papers_splits_test_against_the_training_images(name, shots, training, test):
    assert trial(records(3, shots, ["nir"]), name).count() == (6 * training * test, 6 * 5 * training * test)


@pytest.mark.parametrize("name", [name for name, protocol in PROTOCOLS.items() if protocol.published])
def test_no_image_both_trains_and_tests_and_the_rows_order_changes_nothing(name):
    everyone = records(10, 30)
    parts = split(everyone, PROTOCOLS[name])
    assert parts.training
    assert parts.test
    assert not {one.name for one in parts.training} & {one.name for one in parts.test}
    assert split(everyone[::-1], PROTOCOLS[name]) == parts


def test_shot_ten_comes_after_shot_nine():
    assert {int(one.name.split("_")[-1]) for one in split(records(1, 15), PROTOCOLS["polyu"]).test} == set(
        range(11, 16)
    )


def test_the_default_is_vis_against_nir_without_pairs_of_one_instant():
    assert trial(records(3, 4)).count() == (6 * 16, 6 * 5 * 16)
    assert trial(records(3, 4, simultaneous=True)).count() == (6 * 12, 6 * 5 * 16)


def test_one_spectrum_counts_each_pair_once_even_if_a_file_is_listed_twice():
    (pairs,) = trial(records(3, 3, ["nir"]) * 2).blocks()
    assert np.array_equal(pairs.counted.astype(int) + pairs.counted.T, 1 - np.eye(18))


def test_folds_are_by_person_and_stay_as_the_data_grows():
    few, many = (split(records(people, 2), PROTOCOLS["default"]).test for people in (20, 40))
    folds = {(one.subject, one.fold) for one in few}
    assert (len(folds), {fold for _, fold in folds}) == (20, {"0", "1"})
    assert folds < {(one.subject, one.fold) for one in many}
    apart = trial(few, folds=["0", "1"], folds_apart=True).count()
    assert list(apart) == np.add(*(trial(few, folds=[fold]).count() for fold in "01")).tolist()


def test_contradictions_are_refused(tmp_path):
    with pytest.raises(SourceError, match="also in 0"):
        trial([Record(name, Path(name), "ana", "left", "nir", fold=name) for name in "01"])
    with pytest.raises(SourceError, match="only one of them"):
        trial(records(2, 15, ["nir"]), "polyu")
    with pytest.raises(SourceError, match="too few images"):
        trial(records(2, 10), "polyu")
    (tmp_path / "eyes.csv").write_text("subject\n1\n")
    with pytest.raises(SourceError, match="subjects are like '001'"):
        trial(records(2, 2), eyes=tmp_path / "eyes.csv")


@pytest.mark.parametrize("eyes", [(None, None), ("left", None), ("left", "unknown")])
def test_an_image_whose_mates_cant_be_known_is_refused(eyes):
    with pytest.raises(SourceError, match="needs its eye"):
        trial([Record(str(n), Path(str(n)), "ana", eye, "nir") for n, eye in enumerate(eyes)])


def test_a_file_under_two_spellings_counts_once_and_under_two_people_is_refused():
    some = records(2, 2, ["nir"])
    respelled = [replace(one, image=Path.cwd() / "other" / ".." / one.name) for one in some]
    assert trial(some + respelled).count() == (4, 24)
    with pytest.raises(SourceError, match="given twice"):
        trial([*some, replace(respelled[0], subject="another")])
