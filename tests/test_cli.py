import csv
import shutil

import numpy as np
import pytest
from PIL import Image
from pyarrow import parquet

import irisray

CAUSES = {"missing.png": "missing", "empty.png": "empty", "cut.png": "cut off", "wall.png": "no eye found"}


@pytest.fixture
def mixed(people, rows, tmp_path):
    """A manifest of four bad images, and then a good one."""
    good = shutil.copy(people / rows["nir"][0]["path"], tmp_path / "good.png")
    (tmp_path / "empty.png").touch()
    (tmp_path / "cut.png").write_bytes(good.read_bytes()[:9000])
    Image.new("L", (640, 480), 128).save(tmp_path / "wall.png")
    (tmp_path / "mixed.csv").write_text("path,subject\n" + "".join(f"{name},ana\n" for name in (*CAUSES, "good.png")))
    return tmp_path / "mixed.csv"


def test_the_main_job(cli, tmp_path):
    assert cli("simulate", tmp_path / "eyes", "--people", 2, "--seed", 3).status == 0
    enrolled = cli("enroll", tmp_path / "gallery", tmp_path / "eyes/nir.csv")
    tally, advice = enrolled.out.splitlines()
    assert (enrolled.status, tally, "gallery dedupe" in advice) == (0, "8 enrolled, 0 already there, 0 unusable.", True)
    found = cli("identify", tmp_path / "gallery", tmp_path / "eyes/vis.csv", "--json", "--top", 2)
    truth = list(csv.DictReader((tmp_path / "eyes/vis.csv").read_text().splitlines()))
    assert found.status == 0
    assert [(one["probe"], one["candidates"][0]["subject"], one["candidates"][0]["eye"]) for one in found.objects] == [
        (row["path"], row["subject"], row["eye"]) for row in truth
    ]
    assert {"decision", "reason", "spectrum", "threshold", "fpir", "basis"} < found.objects[0].keys()
    assert cli("gallery", "delete", tmp_path / "gallery", "sim3-00000").out == "Deleted 4 templates.\n"
    (info,) = cli("gallery", "info", tmp_path / "gallery", "--json").objects
    assert (info["subjects"], info["eyes"], info["templates"]) == (1, 2, 4)


@pytest.mark.parametrize("command", ["enroll", "identify", "inspect", "score"])
def test_bad_images_are_named_with_their_causes_and_the_rest_is_done(cli, command, mixed, enrolled, tmp_path):
    arguments = {
        "enroll": (tmp_path / "new", mixed),
        "identify": (enrolled, mixed),
        "inspect": (mixed,),
        "score": (mixed, mixed, "--out", tmp_path / "scores.csv"),
    }
    done = {
        "enroll": "1 enrolled",
        "identify": "good.png: match",
        "inspect": "good.png: nir",
        "score": "Scored 1 of 25",
    }
    run = cli(command, *arguments[command])
    assert (run.status, done[command] in run.out) == (1, True)
    for name, cause in CAUSES.items():
        assert any(line.startswith(name) and cause in line for line in (run.out + run.err).splitlines())


def test_nothing_usable_exits_with_two(cli, mixed, enrolled, tmp_path):
    assert cli("enroll", tmp_path / "new", tmp_path / "wall.png", "--subject", "ana").status == 2
    assert not (tmp_path / "new").exists()
    run = cli("identify", enrolled, tmp_path / "wall.png", "--json")
    assert (run.status, run.objects[0]["decision"], run.objects[0]["candidates"]) == (2, "unusable", [])
    run = cli("verify", tmp_path / "good.png", tmp_path / "cut.png", "--json")
    assert (run.status, run.objects[0]["decision"], "cut.png" in run.objects[0]["reason"]) == (2, "unusable", True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("identify nowhere good.png", "nowhere is not a gallery"),
        ("identify nowhere good.png --fpir 5", "fpir must be a fraction"),
        ("identify nowhere good.png --top 0", "top must be at least 1"),
        ("enroll new good.png", "has no subject"),
        ("enroll new gone.csv", "gone.csv is missing"),
        ("enroll good.png mixed.csv", "can't create a gallery"),
        ("enroll new good.png --subject a --eye third", "eye must be left or right"),
        ("enroll new good.png --subject Zo\udceb", "not UTF-8"),
        ("verify good.png good.png --model nowhere", "is not a model"),
        ("score mixed.csv good.png --out mixed.csv", "would overwrite"),
        ("score good.png good.png --out scores.xls", "must end in .csv or .parquet"),
        ("train cpgan --out new --config mixed.csv", "TOML"),
        ("serve nowhere", "is not a gallery"),
    ],
)
def test_a_mistake_gets_one_line_and_status_two(cli, arguments, message, mixed, monkeypatch):
    monkeypatch.chdir(mixed.parent)
    run = cli(*arguments.split())
    assert (run.status, run.out, len(run.err.splitlines()), message in run.err) == (2, "", 1, True)


def test_inspect_gives_circles_in_the_photos_pixels_and_draws_them(cli, people, rows, tmp_path):
    truth = rows["truth"][1]
    (found,) = cli("inspect", people / truth["path"], "--json", "--pictures", tmp_path / "drawn").objects
    assert (found["usable"], found["spectrum"], found["spectrum_assumed"]) == (True, "vis", True)
    for part in ("pupil", "iris"):
        assert found[part] == pytest.approx({axis: float(truth[f"{part}_{axis}"]) for axis in "xyr"}, abs=4)
    (picture,) = (tmp_path / "drawn").iterdir()
    assert (Image.open(picture).width, picture.stat().st_mode & 0o077) == (512, 0)


def test_score_files_hold_every_pair_as_the_manifests_spell_them(cli, people, rows, mixed, tmp_path):
    for name in ("scores.csv", "scores.parquet"):
        cli("score", people / "vis.csv", mixed, "--out", tmp_path / name)
    table = list(csv.reader((tmp_path / "scores.csv").read_text().splitlines()))
    expected = irisray.score(people / "vis.csv", mixed).ravel()
    assert table[0] == ["probe", "reference", "score"]
    assert [row[:2] for row in table[1:]] == [[r["path"], name] for r in rows["vis"] for name in (*CAUSES, "good.png")]
    assert [row[2] == "" for row in table[1:]] == np.isnan(expected).tolist()
    np.testing.assert_array_equal(parquet.read_table(tmp_path / "scores.parquet")["score"].to_numpy(), expected)


def test_names_stay_text_in_terminals_and_spreadsheets(cli, mixed, monkeypatch):
    monkeypatch.chdir(mixed.parent)
    shutil.copy("good.png", "=1+1.png")
    cli("enroll", "new", "good.png", "--subject", "[red]\x1b[2J'; drop table entries")
    assert "match: [red]\\x1b[2J'; drop table entries," in cli("identify", "new", "good.png").out
    cli("score", "=1+1.png", "good.png", "--out", "scores.csv")
    assert (mixed.parent / "scores.csv").read_text().splitlines()[1].startswith('"./=1+1.png"')
