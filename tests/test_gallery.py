import io
import json
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from irisray import Gallery, read_eye
from irisray.data.records import Record
from irisray.data.sources import collect
from irisray.errors import GalleryError, ModelError, SourceError
from irisray.matching.model import load_model


def query(gallery, statement):
    with closing(sqlite3.connect(gallery.database.folder / "gallery.sqlite")) as database, database:
        return database.execute(statement).fetchall()


def test_vis_photos_find_their_nir_enrolments(gallery, people, rows):
    results = gallery.identify(people / "vis.csv")
    assert [(one.candidates[0].subject, one.candidates[0].eye) for one in results] == [
        (r["subject"], r["eye"]) for r in rows["vis"]
    ]
    assert sum(one.decision == "match" for one in results) >= 14


def test_paths_bytes_and_arrays_give_one_answer(gallery, people, rows):
    path = people / rows["vis"][0]["path"]
    results = gallery.identify([path, path.read_bytes(), np.asarray(Image.open(path))], top=100)
    assert results[0].candidates == results[1].candidates == results[2].candidates
    assert len(results[0].candidates) == 16


def test_an_eye_with_several_images_is_one_candidate(gallery, people, rows):
    gallery.enroll(people / "vis.csv")
    (result,) = gallery.identify(people / rows["nir"][0]["path"], top=100)
    scores = [candidate.score for candidate in result.candidates]
    assert (len(scores), gallery.info().templates) == (16, 32)
    assert scores == sorted(scores, reverse=True)


def test_a_picture_is_enrolled_once_and_for_one_person(gallery, people, rows):
    assert {one.status for one in gallery.enroll(people / "nir.csv")} == {"already_enrolled"}
    (stolen,) = gallery.enroll(people / rows["nir"][0]["path"], subject="another", eye="left")
    assert (stolen.status, rows["nir"][0]["subject"] in stolen.reason) == ("unusable", True)
    twice = gallery.enroll([people / rows["vis"][0]["path"]] * 2, subject="new", check=False)
    assert [one.status for one in twice] == ["enrolled", "already_enrolled"]
    assert gallery.info().templates == 17


def test_a_repeated_enrolment_segments_only_what_is_new(gallery, people, monkeypatch):
    monkeypatch.setattr("irisray.gallery.enrolment.IMAGES_PER_COMMIT", 4)
    known, new, read, looked = collect(people / "nir.csv"), collect(people / "vis.csv"), Record.read, []
    monkeypatch.setattr(Record, "read", lambda one, reader: looked.append(one.name) or read(one, reader))
    records = [*known[:3], replace(known[3], subject="other"), Record("bad", b"junk", "a"), *known[4:6], *new[:6]]
    statuses = [one.status for one in gallery.enroll(records)]
    assert statuses == ["already_enrolled"] * 3 + ["unusable"] * 2 + ["already_enrolled"] * 2 + ["enrolled"] * 6
    assert sorted(looked) == sorted(["bad", *(one.name for one in new[:6])])


def test_a_missing_subject_stops_enrolment_before_anything_is_written(people, rows, tmp_path):
    with pytest.raises(SourceError, match="has no subject"):
        Gallery(tmp_path / "new").enroll([people / "nir.csv", people / rows["vis"][0]["path"]])
    assert not (tmp_path / "new").exists()


def test_one_unknown_subject_deletes_nobody(gallery, rows):
    with pytest.raises(GalleryError, match="no subject 'typo'"):
        gallery.delete(rows["nir"][0]["subject"], "typo")
    assert gallery.info().subjects == 8


def test_an_emptied_gallery_matches_nobody(gallery, people, rows):
    gallery.delete(*(row["subject"] for row in rows["nir"]))
    (result,) = gallery.identify(people / rows["nir"][0]["path"], shortlist=5)
    assert (result.decision, result.reason, result.candidates) == ("no_match", "the gallery is empty", ())


def test_a_gallery_whose_creation_was_cut_short_can_be_enrolled_into(people, tmp_path):
    (tmp_path / "gallery.sqlite").touch()
    assert {one.status for one in Gallery(tmp_path).enroll(people / "nir.csv")} == {"enrolled"}


def test_a_gallery_goes_on_with_its_own_model_when_none_is_named(people, tmp_path):
    other = replace(load_model(), settings=replace(load_model().settings, dead_zone=0.4))
    Gallery(tmp_path, other).enroll(people / "nir.csv")
    Gallery(tmp_path).enroll(people / "vis.csv")
    assert (Gallery(tmp_path).info().templates, Gallery(tmp_path).info().model) == (32, other.fingerprint)


def test_the_stored_crop_is_the_one_that_the_strip_came_from(gallery, people, rows):
    png, outline = query(gallery, "select png, outline from crops order by id")[0]
    eye = read_eye(people / rows["nir"][0]["path"])
    assert np.array_equal(Image.open(io.BytesIO(png)), eye.crop)
    assert json.loads(outline)["pupil"]["x"] == eye.crop_outline.pupil.x


def test_only_the_owner_can_read_a_gallery(enrolled):
    with Gallery(enrolled) as gallery:
        gallery.info()
        assert {path.stat().st_mode & 0o077 for path in (enrolled, *enrolled.rglob("*"))} == {0}


def test_another_models_templates_are_never_compared(enrolled, people):
    model = load_model()
    other = replace(model, settings=replace(model.settings, dead_zone=0.4))
    for call in (Gallery(enrolled, other).identify, Gallery(enrolled, other).enroll):
        with pytest.raises(ModelError, match="can't be compared"):
            call(people / "vis.csv")


def test_what_is_not_a_gallery_of_this_format_is_refused_and_left_alone(gallery, people, tmp_path):
    with pytest.raises(GalleryError, match="is not a gallery"):
        Gallery(tmp_path / "typo").identify(people / "vis.csv")
    assert not (tmp_path / "typo").exists()
    query(gallery, "update alembic_version set version_num = 99")
    with pytest.raises(GalleryError, match="format 99"):
        gallery.info()
    (tmp_path / "gallery.sqlite").write_bytes(b"something else" * 100)
    with pytest.raises(GalleryError, match="not a database"):
        Gallery(tmp_path).enroll(people / "nir.csv")
    assert (tmp_path / "gallery.sqlite").read_bytes() == b"something else" * 100
