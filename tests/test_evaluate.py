import csv
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from pyeer import eer_stats

import irisray
from irisray.data import records as reading
from irisray.data.sources import collect
from irisray.errors import SettingsError, SourceError
from irisray.evaluation.cache import cache_folder
from irisray.matching.model import load_model


@pytest.fixture(scope="module")
def strips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("polyu")
    irisray.simulate(folder, 6, seed=21, shots=3, layout="polyu-strips")
    return folder


def trained_on(*subjects):
    return replace(load_model(), history=[{"part": "cpgan", "data": {"subjects": list(subjects)}}])


def test_the_command_reports_what_score_and_the_exports_give(cli, people, rows, tmp_path):
    copy = shutil.copytree(people, tmp_path / "people")
    (copy / rows["vis"][0]["path"]).write_bytes(b"")
    run = cli("evaluate", copy / "all.csv", "--out", tmp_path, "--export", "--matcher", "cpgan", "--matcher", "default")
    results = json.loads((tmp_path / "metrics.json").read_text())
    assert (run.status, rows["vis"][0]["path"] in run.err, "16 genuine and 240 impostor" in run.out) == (1, True, True)
    assert (results["data"], results["failure_to_acquire"], results["failure_to_enrol"]) == ("simulated", 1 / 16, 0)
    assert (results["matchers"]["default"]["eer"], results["matchers"]["default"]["rank_1"]) == (1 / 16, 15 / 16)
    assert results["eer"] == results["matchers"]["cpgan"]["eer"]
    for matcher, measures in results["matchers"].items():
        folder = tmp_path / "scores" / matcher
        bob = list(csv.DictReader((folder / "bob.csv").read_text().splitlines()))
        expected = irisray.score(copy / "vis.csv", copy / "nir.csv", matcher=matcher)
        np.testing.assert_allclose([float(row["score"]) for row in bob], expected.ravel(), rtol=1e-5)
        assert [row["probe_subject_id"] == row["bio_ref_subject_id"] for row in bob] == np.eye(16).ravel().tolist()
        genuine, impostor = (np.loadtxt(folder / f"pyeer-{kind}.txt").tolist() for kind in ("genuine", "impostor"))
        eer = eer_stats.get_eer_values(*eer_stats.calculate_roc(genuine, impostor)[1:])[3]
        assert eer == pytest.approx(measures["eer"], abs=1 / 16)


def test_the_report_is_private_self_contained_and_keeps_names_as_text(strips, tmp_path):
    records = [replace(one, subject=f"<script>{one.subject}") for one in collect(strips)]
    irisray.evaluate(records, tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert ("<script>" in page, "&lt;script&gt;" in page, "://" in page) == (False, True, False)
    assert (page.count("data:image/png"), page.count("data:image/jpeg")) == (5, 24)
    assert "not measurable" in page
    assert (tmp_path / "report.html").stat().st_mode & 0o077 == 0


def test_misfiled_images_are_found_in_either_spectrum_and_under_other_people(strips, tmp_path):
    wrong = {"001_L_VIS_1": {"eye": "right"}, "002_R_NIR_2": {"eye": "left"}, "003_L_NIR_1": {"subject": "polyu-004"}}
    assert irisray.evaluate(strips, tmp_path)["misfiled"] == []
    found = irisray.evaluate([replace(one, **wrong.get(one.image.stem, {})) for one in collect(strips)], tmp_path)[
        "misfiled"
    ]
    assert {one["image"][-15:-4]: one["seems_to_be"] for one in found} == {
        "001_L_VIS_1": ("polyu-001", "left"),
        "002_R_NIR_2": ("polyu-002", "right"),
        "003_L_NIR_1": ("polyu-003", "left"),
    }


def test_all_four_resolutions_run_and_differ(strips, tmp_path):
    results = irisray.evaluate(strips, tmp_path, resolutions=["all"])["matchers"]
    assert list(results) == ["default-hr-hr", "default-lr-hr", "default-hr-lr", "default-lr-lr"]
    assert len({one["d_prime"] for one in results.values()}) == 4
    assert max(one["eer"] for one in results.values()) < 0.1


def test_testing_on_trained_people_is_said_plainly_or_refused(people, tmp_path):
    source, even, odd = people / "all.csv", trained_on("sim11-00000", "sim11-00002"), trained_on("sim11-00001")
    assert irisray.evaluate(source, tmp_path, models=[even])["tested_people_in_training"] == 2
    assert "The model was trained on 2 of the 8" in (tmp_path / "report.html").read_text()
    assert irisray.evaluate(source, tmp_path, models=[even], folds=["1"])["tested_people_in_training"] == 0
    pooled = irisray.evaluate(source, tmp_path, models=[odd, even], folds=["0", "1"])
    assert (pooled["tested_people_in_training"], pooled["genuine_pairs"], pooled["impostor_pairs"]) == (
        0,
        16,
        2 * 8 * 7,
    )
    with pytest.raises(SettingsError, match="was trained on 2 of these"):
        irisray.evaluate(source, tmp_path, models=[even], protocol="cross-set")


def test_the_cache_goes_by_content_and_model_and_can_be_cleared(cli, people, tmp_path, monkeypatch):
    read = []
    encode = reading.Record.read
    monkeypatch.setattr(
        reading.Record, "read", lambda one, reader: read.append(isinstance(one.image, bytes)) or encode(one, reader)
    )

    def encoded(source, **options):
        read.clear()
        return irisray.evaluate(source / "all.csv", tmp_path, **options), sum(read)

    assert (encoded(people, cache=False)[1], cache_folder().exists()) == (0, False)
    first, count = encoded(people)
    assert (count, cache_folder().stat().st_mode & 0o077) == (32, 0)
    assert encoded(shutil.copytree(people, tmp_path / "moved")) == (first, 0)
    next(cache_folder().glob("*/*")).write_bytes(b"cut")
    assert encoded(people) == (first, 1)
    other = replace(load_model(), settings=replace(load_model().settings, dead_zone=0.4))
    assert encoded(people, models=[other])[1] == 32
    assert cli("cache", "info", "--json").objects[0]["images"] == 64
    assert (cli("cache", "clear").status, cache_folder().exists()) == (0, False)


def test_with_no_usable_probe_there_is_no_figure(people, tmp_path):
    records = [
        replace(one, image=tmp_path / one.name) if one.spectrum == "vis" else one for one in collect(people / "all.csv")
    ]
    with pytest.raises(SourceError, match="no probe is usable"):
        irisray.evaluate(records, tmp_path)


def test_spectra_are_inferred_where_the_manifest_has_none(people, tmp_path):
    results = irisray.evaluate([replace(one, spectrum=None) for one in collect(people / "all.csv")], tmp_path)
    assert (results["compared"], results["genuine_pairs"]) == ("VIS against NIR", 16)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("nir.csv", {}, "0 genuine and 120 impostor"),
        ("all.csv", {"matchers": ["best"]}, "unknown matcher 'best'"),
        ("all.csv", {"protocol": "mine"}, "unknown protocol"),
        ("all.csv", {"resolutions": ["all", "low"]}, "unknown resolution"),
        ("all.csv", {"folds": ["9"]}, "no image is in fold '9'"),
        ("all.csv", {"models": [None, None], "folds": [0, "0"]}, "one model for each fold"),
        ("all.csv", {"matchers": "cpgan"}, "are lists"),
    ],
)
def test_an_evaluation_that_cant_work_is_refused_before_it_starts(people, tmp_path, name, options, message):
    with pytest.raises((SettingsError, SourceError), match=message):
        irisray.evaluate(people / name, tmp_path / "out", **options)
    assert list(tmp_path.iterdir()) == []
