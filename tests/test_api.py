"""The routes and their guard, over a socket but without Ray."""

import base64
import io
import json
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
from fastapi.testclient import TestClient
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families
from servers import http_for, wait_until

from irisray.defaults import RIGHTS
from irisray.gallery.workers import Workers
from irisray.interface import MOST_BODY_BYTES
from irisray.results import Token
from irisray.service import guard
from irisray.service.allowances import Allowances
from irisray.service.api import make_app
from irisray.service.settings import ServiceSettings

NEEDS = {
    ("POST", "identify"): {"search"},
    ("POST", "identify/batch"): {"search"},
    ("POST", "verify"): {"search"},
    ("POST", "inspect"): {"search"},
    ("POST", "explain"): {"search", "view"},
    ("POST", "enroll"): {"enroll"},
    **{("GET", route): {"view"} for route in ("people", "person", "images/{image}")},
    **{route: {"admin"} for route in [("DELETE", "person"), ("GET", "audit"), ("DELETE", "tokens/{name}")]},
    **{(method, "tokens"): {"admin"} for method in ("GET", "POST")},
    **{("GET", route): set() for route in ("gallery", "token", "ready", "metrics", "openapi.json")},
}


@pytest.fixture
def photos(people, rows):
    return [(people / row["path"]).read_bytes() for row in rows["vis"]]


def post(http, route, *images, **query):
    return http.post(route, params=query, files=[("image", ("eye.png", one)) for one in images])


def refusal(reply):
    return reply.status_code, reply.json()["error"]["code"]


def test_http_gives_the_object_that_python_does(desk, gallery, photos):
    reply = post(desk.http, "identify", photos[0], top=2, fpir=0.001)
    expected = json.loads(json.dumps(gallery.identify(photos[0], top=2, fpir=0.001)[0].to_dict()))
    assert (reply.status_code, reply.json()) == (200, expected | {"probe": "eye.png"})
    assert reply.headers["Cache-Control"] == "no-store"


def test_each_route_needs_a_token_with_exactly_its_rights(desk, gallery):
    paths = desk.http.get("openapi.json").json()["paths"]
    described = {(method.upper(), path.removeprefix("/v1/")) for path in paths for method in paths[path]}
    assert described == {*NEEDS, ("GET", "health")}
    for number, rights in enumerate([None, (), *(set(RIGHTS) - {one} for one in RIGHTS)]):
        with http_for(
            desk.url, "wrong" if rights is None else gallery.create_token(f"t{number}", rights).secret
        ) as http:
            assert http.get("health").status_code == 200
            for (method, route), needed in NEEDS.items():
                status = http.request(method, route.format(image=0, name="none")).status_code
                expected = [401] if rights is None else [200, 404, 422] if needed <= set(rights) else [403]
                assert status in expected, (rights, route)
    assert ("token t1", "it needs the right admin") in [(line.actor, line.outcome) for line in gallery.audit()]


@pytest.mark.parametrize("header", ["", "Bearer", "Basic {}", "Bearer {}x", "Bearer sécret"])
def test_other_forms_of_a_token_are_refused(desk, header):
    reply = desk.http.get("gallery", headers={"Authorization": header.format(desk.secret).encode()})
    assert refusal(reply) == (401, "unauthorised")


def test_a_token_is_stored_hashed_and_refused_once_it_is_revoked(desk, gallery, cli):
    folder = gallery.database.folder
    secret = cli("token", "create", folder, "desk-1", "--rights", "View, search").out.strip()
    assert not any(secret.encode() in file.read_bytes() for file in folder.rglob("*") if file.is_file())
    with http_for(desk.url, secret) as http:
        assert http.get("token").json()["rights"] == ["search", "view"]
        assert cli("token", "revoke", folder, "desk-1").status == 0
        assert http.get("token").status_code == 401
    assert [bool(one["revoked"]) for one in cli("token", "list", folder, "--json").objects] == [False, True]
    for *arguments, cause in [
        ("create", folder, "desk-1", "another name"),
        ("create", folder, "a b", "ASCII letters"),
        ("create", folder, "b", "--rights", "root", "unknown right"),
        ("revoke", folder, "c", "no token named"),
    ]:
        done = cli("token", *arguments)
        assert (done.status, cause in done.err) == (2, True)


def test_a_rate_limit_is_one_tokens_and_counts_each_image(desk, gallery, photos):
    with http_for(desk.url, gallery.create_token("slow", ["search"], per_minute=2).secret) as http:
        assert post(http, "inspect", *photos[:3]).status_code == 200
        reply = http.get("token")
    assert (refusal(reply), int(reply.headers["Retry-After"]) <= 60) == ((429, "rate_limited"), True)
    assert desk.http.get("token").status_code == 200


def test_an_allowance_is_a_minutes_worth_and_comes_back_evenly():
    now, token = 1000.0, Token("one", (), 30, "", None)
    allowances = Allowances(lambda: now)
    assert [allowances.take(token) for _ in range(31)] == [0] * 30 + [pytest.approx(2)]
    now += 5
    assert [allowances.take(token) for _ in range(3)] == [0, 0, pytest.approx(1)]
    now += 3600
    assert sum(not allowances.take(token) for _ in range(100)) == 30


def test_bad_requests_name_their_cause_and_harm_no_later_one(desk, photos, people, rows):
    one, path = {"files": {"image": photos[0]}}, str(people / rows["vis"][0]["path"])
    for route, request, cause in [
        ("identify", {"files": {"image": photos[0][:3000]}}, "cut off"),
        ("identify", {"files": {"image": (path, b"")}}, "empty"),
        ("identify", {"files": {"image": ("list.csv", f"path\n{path}".encode())}}, "not an image"),
        ("identify", {"files": {"image": (None, path)}}, "must be a file"),
        ("identify", {"files": {"picture": photos[0]}}, "image: Field required"),
        ("identify", one | {"data": {"fpir": "0.0001"}}, "fpir: Extra"),
        ("identify", one | {"data": {"labels": "[{}, {}]"}}, "labels for 2"),
        ("identify", one | {"data": {"labels": '[{"path": "a"}]'}}, "labels 0 path"),
        ("identify", {"files": [("image", photos[0])] * 2}, "together=true"),
        ("inspect", {"files": [("image", b"a")] * 33}, "at most 32"),
        ("identify?fipr=0.0001", one, "fipr: Extra"),
        ("identify?fpir=nan", one, "fpir"),
        ("verify", one, "exactly 2"),
        ("enroll?subject=%20", one, "no subject"),
        ("enroll?subject=Zo%EB", one, "UTF-8"),
        ("enroll?subject=a%00", one, "NUL"),
    ]:
        reply = desk.http.post(route, **request)
        assert (reply.status_code, cause in reply.json()["error"]["message"]) == (422, True), reply.text
    for route in ("identify", "tokens"):
        assert refusal(desk.http.post(route, data={"image": path})) == (415, "wrong_type")
    assert refusal(desk.http.get("nothing")) == (404, "not_found")
    assert post(desk.http, "identify", photos[0]).json()["decision"] == "match"


def test_a_bad_image_in_a_batch_fails_alone(desk, photos, rows):
    results = post(desk.http, "identify/batch", photos[0], b"junk", photos[2]).json()["results"]
    assert [one["decision"] for one in results] == ["match", "unusable", "match"]
    assert [one["candidates"][0]["subject"] for one in results[::2]] == [rows["vis"][n]["subject"] for n in (0, 2)]
    together = post(desk.http, "identify", b"junk", photos[0], b"", together=True).json()
    assert (together["decision"], list(together["unusable"])) == ("match", ["eye.png", "eye.png (image 3)"])


def test_a_body_that_is_too_long_or_stalls_is_refused(desk, monkeypatch):
    monkeypatch.setattr(guard, "MOST_BODY_BYTES", MOST_BODY_BYTES // 1000)
    monkeypatch.setattr(guard, "SILENCE_SECONDS", 0.2)
    head, kind = (
        b'--a\r\nContent-Disposition: form-data; name="image"; filename="a"\r\n\r\n',
        "multipart/form-data; boundary=a",
    )

    def stalling():
        yield head
        wait_until(lambda: 'status="408"' in desk.http.get("metrics").text)

    for content, status in [(head + bytes(200_000), 413), (iter([head, bytes(200_000)]), 413), (stalling(), 408)]:
        assert refusal(desk.http.post("identify", content=content, headers={"Content-Type": kind}))[0] == status


def test_overload_is_refused_while_the_others_are_still_held(desk, photos, monkeypatch):
    release, find = threading.Event(), Workers.find
    monkeypatch.setattr(Workers, "find", lambda *arguments: release.wait() and find(*arguments))
    with ThreadPoolExecutor(4) as pool:
        held = [pool.submit(post, desk.http, "identify", photos[0]) for _ in range(4)]
        wait_until(lambda: desk.office.working == 4)
        refused, ready = post(desk.http, "identify", photos[0]), desk.http.get("ready")
        release.set()
    assert (refusal(refused), refused.headers["Retry-After"], ready.json()["working"]) == ((503, "overloaded"), "1", 4)
    assert [one.result().json()["decision"] for one in held] == ["match"] * 4


def test_enrolling_tells_whose_an_eye_is_only_to_those_who_may_search(desk, gallery, photos, people, rows):
    known = (people / rows["nir"][0]["path"]).read_bytes()
    with http_for(desk.url, gallery.create_token("clerk", ["enroll"]).secret) as clerk:
        for image in (photos[0], known):
            told, hidden = (post(http, "enroll", image, subject="new") for http in (desk.http, clerk))
            assert (told.status_code, hidden.status_code) == (422, 422)
            assert told.json()["results"][0]["enrolled_as"] == rows["vis"][0]["subject"]
            assert rows["vis"][0]["subject"] not in hidden.text


def test_a_mate_agrees_over_more_of_the_ring_than_any_stranger_and_each_look_is_logged(desk, gallery, photos):
    mate, *others = post(desk.http, "identify", photos[0]).json()["candidates"]
    best, *rest = (post(desk.http, "explain", photos[0], enrolled=one["image"]).json() for one in (mate, *others))
    assert best["agreeing"] > 0.3 > 2 * max(one["agreeing"] for one in rest)
    assert Image.open(io.BytesIO(base64.b64decode(best["agreement"].partition(",")[2]))).size == (512, 64)
    lines = [(line.actor, line.action) for line in gallery.audit(mate["subject"])]
    assert lines[1:3] == [("token boss", "search"), ("token boss", "view")]


def test_readiness_and_metrics_follow_the_shards_and_the_database(desk, gallery, photos):
    post(desk.http, "identify", photos[0])
    families = text_string_to_metric_families(desk.http.get("metrics").text)
    values = {(one.name, *one.labels.values()): one.value for family in families for one in family.samples}
    assert values["irisray_requests_total", "identify", "200"] == values["irisray_decisions_total", "match"] == 1
    assert values["irisray_templates", "shard-0"] == 16
    desk.running["shard-0"] = 0
    assert refusal(desk.http.get("ready")) == (503, "part_unavailable")
    with sqlite3.connect(gallery.database.folder / "gallery.sqlite") as database:
        database.execute("DROP TABLE tokens")
    assert (refusal(desk.http.get("ready")), desk.http.get("health").status_code) == ((503, "gallery_unavailable"), 200)


@pytest.mark.parametrize(
    ("address", "proxy", "status"), [("http", False, 403), ("https", False, 200), ("http", True, 200)]
)
def test_beyond_loopback_only_tls_or_a_declared_proxy_is_served(desk, address, proxy, status):
    """This client calls the app directly: nothing is sent to the address."""
    desk.office.settings = replace(desk.office.settings, behind_tls_proxy=proxy)
    client = TestClient(make_app(desk.office), f"{address}://192.0.2.1", headers=desk.http.headers)
    assert [client.get(route).status_code for route in ("/", "/v1/token", "/v1/health")] == [status, status, 200]


@pytest.mark.parametrize(("cards", "share"), [(0, 0), (1, 0.1428), (2, 0.25), (8, 1)])
def test_replicas_and_encoders_share_the_cards(cards, share):
    assert ServiceSettings(shards=3, replicas=2, encoders=1).gpus_each(cards) == share


@pytest.mark.parametrize("examples", [4, pytest.param(100, marks=pytest.mark.long)])
def test_schemathesis_finds_nothing(desk, tmp_path, examples):
    """Random bytes fit the schema of an image, and are rightly refused, so one check can't apply."""
    options = ["--exclude-checks=positive_data_acceptance", f"--max-examples={examples}", "--seed=1", "--no-color"]
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{desk.url}/v1/openapi.json", *options]
    header = ["--header", f"Authorization: Bearer {desk.secret}"]
    done = subprocess.run([*command, *header], capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 0, done.stdout
