"""Exports, upgrades, duplicates, calibration and several images of one person, on each kind of database."""

import json
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet
from servers import finished

import irisray
from irisray import Gallery
from irisray.data.sources import collect
from irisray.errors import GalleryError, ModelError, SourceError
from irisray.gallery import enrolment, schema, upgrade
from irisray.matching.model import load_model

long = pytest.mark.long
OTHER = replace(load_model(), settings=replace(load_model().settings, dead_zone=0.4))


def answers(gallery, records):
    """Without the images' ids, which are each gallery's own."""
    return [[replace(other, image=0) for other in one.candidates] for one in gallery.identify(records, top=99)]


def test_an_export_imports_to_the_same_answers_and_only_once(filled, new_place, shots, cli, tmp_path):
    assert "Exported 12" in cli("gallery", "export", filled.place, file := tmp_path / "all.parquet").out
    assert file.stat().st_mode & 0o077 == 0
    assert "12 enrolled" in cli("gallery", "import", place := new_place(), file).out
    assert "12 already there" in cli("gallery", "import", place, file).out
    probes = shots([1, 5], spectrum="vis")
    assert answers(Gallery(place), probes) == answers(filled, probes)


def test_another_models_export_needs_its_crops(filled, shots, tmp_path):
    for name, crops in (("whole", True), ("bare", False)):
        filled.export(tmp_path / f"{name}.parquet", crops=crops)
    direct, imported, bare = Gallery(tmp_path / "a", OTHER), Gallery(tmp_path / "b", OTHER), Gallery(tmp_path / "c")
    assert "of another model" in imported.import_(tmp_path / "bare.parquet")[0].reason
    imported.import_(tmp_path / "whole.parquet")
    direct.enroll(shots(range(1, 7)))
    assert answers(imported, shots([1], shot=1)) == answers(direct, shots([1], shot=1))
    bare.import_(tmp_path / "bare.parquet")
    with pytest.raises(GalleryError, match="12 entries have no crop"):
        bare.upgrade(OTHER)
    bare.upgrade(replace(load_model(), history=[]))
    assert (bare.info().without_crops, bare.check().faults) == (12, ())


def test_bad_rows_of_an_import_are_refused_alone_and_a_bad_file_as_a_whole(gallery, tmp_path):
    gallery.export(file := tmp_path / "bare.parquet", crops=False)
    rows = parquet.read_table(file).to_pylist()
    for row, change in zip(
        rows,
        [
            {"eye": "third"},
            {"subject": " "},
            {"template": b"short"},
            {"template": rows[3]["template"][:-4] + np.float32(np.nan).tobytes()},
            {"template": rows[4]["template"][:-4] + np.float32(0.9).tobytes()},
            {"template": None, "png": b"junk", "outline": "null"},
        ],
        strict=False,
    ):
        row.update(change)
    parquet.write_table(pa.Table.from_pylist(rows), tmp_path / "edited.parquet")
    results = Gallery(tmp_path / "new").import_(tmp_path / "edited.parquet")
    assert [one.status for one in results] == ["unusable"] * 6 + ["enrolled"] * 10
    content = file.read_bytes()
    for spoilt in (b"", content[:-100], content[:9000] + bytes([content[9000] ^ 1]) + content[9001:]):
        file.write_bytes(spoilt)
        with pytest.raises(SourceError, match="can't be read as Parquet"):
            Gallery(tmp_path / "none").import_(file)
    assert not (tmp_path / "none").exists()


def test_an_upgrade_can_be_stopped_and_the_old_model_answers_until_it_ends(filled, new_place, shots, monkeypatch):
    monkeypatch.setattr(upgrade, "ENTRIES_PER_COMMIT", 4)
    monkeypatch.setattr(enrolment, "IMAGES_PER_COMMIT", 2)
    probes, late = shots([2, 7], spectrum="vis"), filled.enroll_each(shots([7, 8]))
    before = answers(filled, probes)
    with Gallery(filled.place) as other:
        assert next(upgrade.upgrade_each(other.session(), OTHER)) == 4
        assert (answers(filled, probes), filled.info().model) == (before, load_model().fingerprint)
        assert next(late).status == "enrolled"
        filled.delete("polyu-001", "polyu-003")
        assert list(upgrade.upgrade_each(other.session(), OTHER)) == [4, 4]
    assert [one.status for one in late] == ["enrolled"] * 3
    with Gallery(new_place(), OTHER) as direct:
        direct.enroll(shots([2, 4, 5, 6, 7, 8]))
        assert (answers(filled, probes), filled.info()) == (answers(direct, probes), direct.info())
    with filled.database.reading() as connection:
        assert [len(connection.execute(one.select()).all()) for one in (schema.models, schema.templates)] == [1, 12]
    with pytest.raises(ModelError, match="can't be compared"):
        Gallery(filled.place, load_model()).info()


def test_photos_are_segmented_again_and_one_that_the_new_segmenter_misses_is_kept(gallery, people, rows, monkeypatch):
    def right():
        return [one.candidates[0].subject for one in gallery.identify(people / "vis.csv")] == [
            r["subject"] for r in rows["vis"]
        ]

    with monkeypatch.context() as patch:
        patch.setattr("irisray.eye.learned.segment.EyeFinder.__call__", lambda *_: [])
        gallery.upgrade(OTHER)
    assert right()
    gallery.upgrade(segmenter="hough")
    assert (right(), gallery.info().model) == (True, load_model(segmenter="hough").fingerprint)


def test_one_persons_enrolment_refuses_an_eye_that_is_someone_elses_and_dedupe_finds_the_rest(filled, shots, cli):
    again = replace(shots([3], shot=1)[1], subject="alias")
    (refused,) = filled.enroll(again)
    assert (refused.status, "already enrolled as 'polyu-003' (right eye)" in refused.reason) == ("unusable", True)
    assert [one.status for one in filled.enroll(shots([3], shot=1)[:1]) + filled.enroll(shots([7]))] == ["enrolled"] * 3
    assert filled.dedupe(0.01) == []
    assert [filled.enroll(again, check=check)[0].status for check in (False, True)] == ["enrolled", "already_enrolled"]
    (found,) = cli("gallery", "dedupe", filled.place, "--json", "--false-matches", 0.01).objects
    assert (found["subject"], found["other_subject"], found["other_eye"]) == ("alias", "polyu-003", "right")
    assert 1 < len(filled.dedupe(30)) <= 45


def test_calibration_measures_on_own_people_and_says_so_in_later_answers(filled, shots, strips, cli):
    probe = shots([1], spectrum="vis")[0]
    (before,) = filled.identify(probe, fpir=0.2)
    (own,) = filled.calibrate()
    assert (own.spectrum, own.searches, own.suspects, filled.identify(probe, fpir=0.2)) == ("nir", 12, {}, [before])
    done = cli("gallery", "calibrate", filled.place, strips, "--json")
    assert [(one["spectrum"], one["searches"]) for one in done.objects] == [("nir", 32), ("vis", 32)]
    strangers = [one for shot in (0, 1) for one in shots(spectrum="vis", shot=shot)]
    after, careful = (filled.identify(probe, fpir=fpir)[0] for fpir in (0.2, 0.01))
    assert (before.basis, after.basis, careful.basis, after.threshold >= before.threshold) == (
        "extrapolated",
        "measured",
        "extrapolated",
        True,
    )
    (misnamed,) = filled.calibrate([replace(probe, subject="nobody"), *strangers])
    assert (misnamed.suspects, misnamed.rates[3]["matches"]) == ({probe.name: "polyu-001"}, 1)
    assert filled.identify(probe, fpir=0.1)[0].threshold > careful.threshold


def test_a_probe_id_makes_one_answer_of_several_images(enrolled, people, rows, cli, tmp_path):
    first, second, third = (people / row["path"] for row in rows["vis"][:3])
    (tmp_path / "probes.csv").write_text(f"Path;Probe ID\n{first};A\n{third};\nmissing.png;A\n{second};A\nlost.png;B\n")
    done = cli("identify", enrolled, tmp_path / "probes.csv", "--json")
    together, alone, lost = done.objects
    assert (done.status, together["probe"], together["images"], list(together["unusable"])) == (
        1,
        "A",
        2,
        ["missing.png"],
    )
    assert [one["subject"] for one in together["candidates"][:2]] == [rows["vis"][0]["subject"]] * 2
    assert (together["decision"], alone["images"], lost["decision"]) == ("match", 1, "unusable")
    (same,) = cli("identify", enrolled, first, second, "--together", "--json").objects
    assert same["candidates"] == together["candidates"]
    with pytest.raises(SourceError, match="at most 32"):
        Gallery(enrolled).identify([first] * 33, together=True)


def test_the_doctor_checks_each_path_and_reports_one_that_is_wrong(cli, monkeypatch):
    done = cli("doctor", "--json")
    assert (done.status, [one["status"] for one in done.objects][:5]) == (0, ["ok"] * 5)
    monkeypatch.setattr("irisray.kernels.tensor.OVERLAP_FLOOR", 8000)
    done = cli("doctor")
    assert (done.status, done.out.count("failed: the elastic comparison"), done.out.count("failed")) == (1, 1, 1)


@long
def test_jobs_enrol_search_and_dedupe_and_do_nothing_twice(cluster, postgres, tmp_path):
    irisray.simulate(tmp_path / "eyes", 70, shots=1, layout="polyu-strips")
    place = postgres()
    assert "280 enrolled" in finished(cluster("enroll.py", place, tmp_path / "eyes", "--out", tmp_path / "enrolled"))
    with Gallery(place) as gallery:
        gallery.delete("polyu-070")
        (tmp_path / "enrolled/part-000001.jsonl").unlink()
        log = finished(cluster("enroll.py", place, tmp_path / "eyes", "--out", tmp_path / "enrolled"))
        assert ("1 of 2 parts were already done" in log, "4 unusable" in log, gallery.info().templates) == (
            True,
            True,
            276,
        )

        finished(cluster("identify.py", place, tmp_path / "eyes", "--out", tmp_path / "found"))
        lines = [
            json.loads(line)
            for part in sorted((tmp_path / "found").glob("*.jsonl"))
            for line in part.read_text().splitlines()
        ]
        expected = gallery.identify(collect(tmp_path / "eyes")[:3])
        assert (len(lines), lines[:3]) == (280, json.loads(json.dumps([one.to_dict() for one in expected])))

        irisray.simulate(tmp_path / "again", 1, shots=2, layout="polyu-strips")
        gallery.enroll(replace(collect(tmp_path / "again")[1], subject="alias"), check=False)
        finished(cluster("dedupe.py", place, "--false-matches", 0.01, "--out", tmp_path / "twice"))
        (found,) = map(json.loads, (tmp_path / "twice/duplicates.jsonl").read_text().splitlines())
        assert (found["subject"], found["other_subject"]) == ("alias", "polyu-001")


@long
def test_a_job_on_one_node_takes_sqlite(cluster, strips, tmp_path):
    assert "64 enrolled" in finished(cluster("enroll.py", tmp_path / "one", strips))
