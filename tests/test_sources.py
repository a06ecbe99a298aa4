import io
import os

import pyarrow as pa
import pytest
from pyarrow import parquet

from irisray.data.sources import collect
from irisray.errors import SourceError

CLEAN = "path,subject,eye,spectrum\nnir/a.png,007,left,nir\nvis/é b.png,Zoë,right,vis\n"


def read(tmp_path, content, name="people.csv"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return [
        (one.image.relative_to(tmp_path).as_posix(), one.subject, one.eye, one.spectrum)
        for one in collect(tmp_path / name)
    ]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",\n,,,\n\n"),
        CLEAN.replace("/", "\\"),
        CLEAN.replace("left,nir", "L,NIR").replace("right,vis", "Right,Vis"),
        CLEAN.replace("path,subject", '"Path",SUBJECT'),
        CLEAN.replace("Zoë", "Zoe\u0308"),
        "\ufeff" + CLEAN,
        "Enrolments, March\n\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        "".join(f"{'note' if line.startswith('path') else 'a;b'},{line}" for line in CLEAN.splitlines(True)),
    ],
)
def test_a_manifest_as_people_save_it_gives_the_clean_ones_records(tmp_path, content):
    assert read(tmp_path, content) == [("nir/a.png", "007", "left", "nir"), ("vis/é b.png", "Zoë", "right", "vis")]


def test_parquet_manifests_and_probes_with_only_a_path(tmp_path):
    parquet.write_table(pa.table({"Path": ["a.png"], "subject": [7], "eye": [None]}), tmp_path / "a.parquet")
    assert [(one.name, one.subject, one.eye) for one in collect(tmp_path / "a.parquet")] == [("a.png", "7", None)]
    assert read(tmp_path, "path\na.png\n") == [("a.png", None, None, None)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no header with a 'path' column"),
        ("file,subject\na.png,1\n", "no header with a 'path' column"),
        ("path,subject\n", "holds no images"),
        ("path,subject,Subject\na.png,1,2\n", "more than one 'subject'"),
        ("path,eye\na.png,left\nb.png,third\n", "row 3: eye must be left or right"),
        ("path,spectrum\na.png,uv\n", "row 2: spectrum must be nir or vis"),
        ("path,subject\na.png,1\n./a.png,2\n", "row 3: ./a.png is also in row 2"),
        ("path,subject\n,1\n", "row 2: it has no path"),
        ("path,subject\na.png,Doe, Jo\n", "row 2: it has more cells"),
        ('path,subject\na.png,"Doe\nb.png,Roe\n', "row 2: a quote is left open"),
        ('path,note\na.png,"5 inch\nb.png,fine', "row 2: a quote is left open"),
        (CLEAN.encode("cp1252"), "not UTF-8"),
    ],
)
def test_an_unclear_manifest_is_refused_with_its_cause(tmp_path, content, message):
    with pytest.raises(SourceError, match=message):
        read(tmp_path, content)


def test_a_folder_gives_its_images_in_order_and_skips_stray_files(tmp_path):
    (tmp_path / "sub").mkdir()
    for name in ("b.JPG", "a.png", "sub/c.bmp", "Thumbs.db", "._a.png", "list.csv"):
        (tmp_path / name).touch()
    assert [one.image.name for one in collect(tmp_path)] == ["a.png", "b.JPG", "c.bmp"]


def test_options_fill_missing_labels_and_never_overrule_a_manifest(tmp_path):
    (record,) = collect("a.png", subject="ana", eye="R")
    assert record.identity == ("ana", "right")
    (tmp_path / "people.csv").write_text(CLEAN, "utf-8")
    with pytest.raises(SourceError, match="listed with subject '007', but 'ana' was given"):
        collect(tmp_path / "people.csv", subject="ana")


def test_parquet_floats_blanks_and_bytes_read_as_their_text(tmp_path):
    parquet.write_table(
        pa.table({"path": [b"a.png", b"b.png"], "subject": [7.0, float("nan")]}), tmp_path / "a.parquet"
    )
    assert [(one.name, one.subject) for one in collect(tmp_path / "a.parquet")] == [("a.png", "7"), ("b.png", None)]


def test_linked_folders_are_read_once_even_in_a_loop(tmp_path):
    for name in ("inside", "outside"):
        (tmp_path / name).mkdir()
        (tmp_path / name / f"{name}.png").touch()
    (tmp_path / "inside/link").symlink_to(tmp_path / "outside")
    (tmp_path / "outside/back").symlink_to(tmp_path / "inside")
    assert [one.image.name for one in collect(tmp_path / "inside")] == ["inside.png", "outside.png"]


def test_an_open_file_is_not_taken_for_a_list_of_images():
    with pytest.raises(SourceError, match="not as BytesIO"):
        collect(io.BytesIO(b"one\ntwo"))


def test_an_image_in_a_pipe_is_left_for_its_reader():
    reading, writing = os.pipe()
    os.write(writing, b"once")
    os.close(writing)
    assert len(collect(f"/dev/fd/{reading}")) == 1
    assert os.read(reading, 9) == b"once"
    os.close(reading)
