import json

import pytest
from fastapi.testclient import TestClient

from irisray.errors import ServiceError
from irisray.eye.photo import MAX_BYTES
from irisray.service.access import service_token
from irisray.service.api import make_app


@pytest.fixture
def client(gallery):
    return TestClient(make_app(gallery, "secret"), headers={"Authorization": "Bearer secret"})


@pytest.fixture
def photo(people, rows):
    return (people / rows["vis"][0]["path"]).read_bytes()


def test_http_gives_the_object_that_python_does(client, gallery, photo):
    reply = client.post("/v1/identify?top=2&fpir=0.001", files={"image": ("eye.png", photo)})
    expected = json.loads(json.dumps(gallery.identify(photo, top=2, fpir=0.001)[0].to_dict()))
    assert (reply.status_code, reply.json()) == (200, expected | {"probe": "eye.png"})


@pytest.mark.parametrize("header", [b"", b"Bearer ", b"Bearer wrong", b"Basic secret", "Bearer sécret".encode()])
def test_only_health_answers_without_the_token(client, photo, header):
    headers = {"Authorization": header}
    assert client.post("/v1/identify", files={"image": photo}, headers=headers).status_code == 401
    assert client.get("/v1/health", headers=headers).status_code == 200


def test_bad_requests_name_their_cause_and_harm_no_later_one(client, photo):
    for query, request, cause in [
        ("", {"files": {"image": photo[:3000]}}, "cut off"),
        ("", {"files": {"picture": photo}}, "named 'image'"),
        ("", {"data": {"image": "eye.png"}}, "multipart file"),
        ("", {"files": {"image": photo}, "data": {"fpir": "0.0001"}}, "query string"),
        ("?fipr=0.0001", {"files": {"image": photo}}, "unexpected 'fipr'"),
        ("?fpir=nan", {"files": {"image": photo}}, "fpir must be"),
    ]:
        reply = client.post(f"/v1/identify{query}", **request)
        assert (reply.status_code, cause in reply.text) == (422, True)
    assert client.post("/v1/identify", files={"image": bytes(MAX_BYTES + 100_000)}).status_code == 413
    assert client.post("/v1/identify", files={"image": photo}).json()["decision"] == "match"


def test_the_token_is_the_environments_or_else_made_once_and_kept_private(tmp_path, monkeypatch):
    monkeypatch.setenv("IRISRAY_TOKEN", "mine")
    assert (service_token(tmp_path)[0], list(tmp_path.iterdir())) == ("mine", [])
    monkeypatch.setenv("IRISRAY_TOKEN", "")
    token, _ = service_token(tmp_path)
    assert (len(token) > 40, service_token(tmp_path)[0], (tmp_path / "token").stat().st_mode & 0o077) == (
        True,
        token,
        0,
    )
    (tmp_path / "token").write_text("\n")
    with pytest.raises(ServiceError, match="printable"):
        service_token(tmp_path)
