"""A URL gives what the folder does."""

import shutil

import numpy as np
import pytest
from PIL import Image

import irisray
from irisray import client as client_module
from irisray.data.records import Record
from irisray.errors import Conflict, NotFound, ServiceError
from irisray.gallery import browsing

NAMES = ["a/b?c=d&e#f", "..", "=SUM(1)", "100%_", "<b>Zoë\n李</b>"]


@pytest.fixture
def twin(enrolled, tmp_path):
    """What the served gallery was at first."""
    with irisray.Gallery(shutil.copytree(enrolled, tmp_path / "twin")) as copy:
        yield copy


@pytest.fixture
def mixed(people, rows, tmp_path):
    """Good and bad images, in each form."""
    (tmp_path / 'bad "one".png').write_bytes(b"junk")
    first, second = (people / row["path"] for row in rows["vis"][:2])
    return [tmp_path / "missing.png", first, tmp_path / 'bad "one".png', np.asarray(Image.open(second)), b""]


def test_searches_inspections_and_verifications_are_equal(desk, twin, mixed, shots):
    for source, options in [
        (mixed, {}),
        (mixed, {"together": True, "top": 2, "fpir": 1e-5, "mirror": True}),
        (mixed[::2], {"together": True}),
        (shots([1]), {"shortlist": 3, "max_rotation": 40}),
    ]:
        assert desk.client.identify(source, **options) == twin.identify(source, **options)
    assert desk.client.inspect(mixed) == irisray.inspect(mixed)
    for pair in (mixed[:2], mixed[1:3], mixed[1::2]):
        assert desk.client.verify(*pair) == irisray.verify(*pair)


def test_enrolling_reading_and_deleting_are_equal_for_any_name(desk, twin, mixed, shots, monkeypatch):
    monkeypatch.setattr(client_module, "PAGE", 3)
    monkeypatch.setattr(browsing.people, "__defaults__", (3,))
    for name, record in zip(NAMES, shots(), strict=False):
        images = [mixed[0], Record("strip", record.image, unwrapped=True), mixed[1]]
        for status in ("enrolled", "already_enrolled"):
            results = desk.client.enroll(images, subject=name)
            assert (results, results[1].status) == (twin.enroll(images, subject=name), status)
        assert desk.client.person(name) == twin.person(name)
    assert list(desk.client.people()) == list(twin.people())
    assert len(list(twin.people())) == desk.client.info().subjects == 13
    assert [[one.subject for one in desk.client.people(like)] for like in ("%", "sum")] == [["100%_"], ["=SUM(1)"]]
    assert desk.client.crop(0) == twin.crop(0)
    with pytest.raises(NotFound, match="no subject 'nobody': nothing was deleted"):
        desk.client.delete(NAMES[0], "nobody")
    assert (desk.client.delete(*NAMES), desk.client.info().subjects) == (5, 8)
    lines = [(line.actor, line.action) for line in desk.client.audit("..")]
    assert lines == [("token boss", action) for action in ("enrol", "read", "delete")]


def test_commands_take_a_url(desk, twin, cli, people, monkeypatch):
    monkeypatch.setenv("IRISRAY_TOKEN", desk.secret)
    for command, arguments in [
        (["identify"], [people / "vis.csv", "--json"]),
        (["enroll"], [people / "nir.csv"]),
        (["gallery", "people"], ["0003"]),
        (["gallery", "delete"], ["sim11-00003"]),
        (["gallery", "delete"], ["sim11-00003"]),
        (["gallery", "info"], []),
    ]:
        assert cli(*command, desk.url, *arguments) == cli(*command, twin.database.folder, *arguments)
    assert "can't be done through the service" in cli("gallery", "check", desk.url).err
    assert "own model and gates" in cli("identify", desk.url, people / "vis.csv", "--model", "other").err


def test_tokens_are_made_and_revoked_through_it(desk):
    with irisray.Client(desk.url, desk.client.create_token("a.b", []).secret) as other:
        with pytest.raises(ServiceError, match="lacks the right 'admin'"):
            other.tokens()
        with pytest.raises(Conflict):
            desk.client.create_token("a.b", [])
        with pytest.raises(Conflict, match="revoke itself"):
            desk.client.revoke_token("boss")
        desk.client.revoke_token("a.b")
        with pytest.raises(ServiceError, match="revoked"):
            other.info()
    assert [(one.name, one.secret) for one in desk.client.tokens()] == [("boss", None), ("a.b", None)]


def test_a_request_that_is_turned_away_for_now_is_repeated(desk, monkeypatch):
    waits = iter([0.1, 0.1, 0])
    monkeypatch.setattr(desk.office.allowances, "take", lambda _: next(waits))
    with pytest.raises(ServiceError, match="requests a minute"):
        desk.client.info()
    with irisray.Client(desk.url, desk.secret) as patient:
        assert patient.info().templates == 16


@pytest.mark.parametrize(
    ("url", "token", "cause"),
    [
        ("http://eyes.invalid", "a", "use https"),
        ("http://192.0.2.1", "a", "use https"),
        ("https://me:secret@eyes.invalid", "a", "no user or password"),
        ("gallery", "a", "is like https"),
        ("http://127.0.0.1", "", "IRISRAY_TOKEN"),
    ],
)
def test_an_unsafe_or_incomplete_address_is_refused_before_anything_is_sent(url, token, cause):
    with pytest.raises(ServiceError, match=cause):
        irisray.Client(url, token)
