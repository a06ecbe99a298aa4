"""The service on real Ray Serve."""

import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from urllib.parse import urlsplit

import httpx
import pytest
import trustme
from servers import http_for, replicas_of, served, skip_to_next_segment, wait_until

import irisray
from irisray.data.sources import collect
from irisray.errors import ServiceError, ShardUnavailable
from irisray.interface import MOST_BODY_BYTES
from irisray.matching.model import load_model

PART = b'--a\r\nContent-Disposition: form-data; name="image"; filename="a"\r\n\r\n'


@pytest.fixture(scope="module")
def service(people, tmp_path_factory):
    """Two shards, and each person has an eye in both."""
    with irisray.Gallery(folder := tmp_path_factory.mktemp("served")) as gallery:
        for eye in ("left", "right"):
            gallery.enroll([one for one in collect(people / "nir.csv")[:14] if one.eye == eye])
            skip_to_next_segment(gallery)
        with (
            served(folder, "--shards", 2, "--timeout", 10) as own,
            http_for(own.url, own.secret) as own.http,
            irisray.Client(own.url, own.secret, patience=0) as own.client,
        ):
            own.gallery, own.probes = gallery, collect(people / "vis.csv")
            yield own


def begun(service, stack, header, body):
    """A socket on which a search has been begun."""
    connection = stack.enter_context(socket.create_connection(("127.0.0.1", urlsplit(service.url).port), timeout=60))
    lines = [
        "POST /v1/identify HTTP/1.1",
        "Host: 127.0.0.1",
        f"Authorization: Bearer {service.secret}",
        "Content-Type: multipart/form-data; boundary=a",
        header,
    ]
    connection.sendall("\r\n".join([*lines, "", ""]).encode() + body)
    return connection


def test_it_listens_on_loopback_and_spreads_the_templates(service):
    sockets = (one for child in service.process.children(recursive=True) for one in child.net_connections())
    assert {one.laddr.ip for one in sockets if one.laddr.port == urlsplit(service.url).port} == {"127.0.0.1"}
    assert [(one["templates"], one["replicas"]) for one in service.http.get("ready").json()["shards"]] == [(7, 1)] * 2
    assert "search" not in [line.action for line in service.gallery.audit()]


@pytest.mark.parametrize("options", [{}, {"shortlist": 3}, {"together": True, "mirror": True}], ids=str)
def test_answers_equal_those_of_one_process(service, options):
    probes = service.probes[:2] if options.get("together") else service.probes
    expected = service.gallery.identify(probes, **options)
    assert (service.client.identify(probes, **options), expected[0].decision) == (expected, "match")


def test_a_change_from_any_process_is_in_the_very_next_search(service, people):
    reference, probe = collect(people / "nir.csv")[15], service.probes[15]
    for enrolling, deleting in [(service.client, service.gallery), (service.gallery, service.client)]:
        assert enrolling.enroll(reference)[0].status == "enrolled"
        assert service.client.identify(probe)[0].candidates[0].subject == probe.subject
        assert service.client.enroll(replace(probe, subject="double"))[0].enrolled_as == probe.subject
        deleting.delete(probe.subject)
        assert service.client.identify(probe)[0].decision == "no_match"


def test_good_and_corrupt_probes_at_once_each_get_their_own_answer(service):
    contents = [
        b"junk" if number % 3 == 1 else one.image.read_bytes() for number, one in enumerate(service.probes[:12])
    ]
    with ThreadPoolExecutor(12) as pool:
        replies = list(pool.map(lambda one: service.http.post("identify", files={"image": one}), contents))
    assert [one.status_code for one in replies] == [200, 422, 200] * 4
    for reply, probe in zip(replies, service.probes, strict=False):
        assert [one["subject"] for one in reply.json()["candidates"][:1]] == [probe.subject] * reply.is_success
    assert service.client.verify(contents[0], contents[2]) == irisray.verify(contents[0], contents[2])
    assert service.http.post("explain?enrolled=0", files={"image": b"junk"}).json()["error"]["code"] == "unusable_image"


def test_callers_who_give_up_or_stall_block_nobody(service):
    body = PART + service.probes[0].image.read_bytes() + b"\r\n--a--\r\n"
    with ExitStack() as stack:
        for number in range(50):
            connection = begun(service, stack, f"Content-Length: {len(body)}", body[: len(body) >> number % 2])
            if number % 10 != 1:
                connection.close()
        assert [one.decision for one in service.client.identify(service.probes[:1] * 50)] == ["match"] * 50
        wait_until(lambda: service.http.get("ready").json()["working"] == 0)


def test_an_oversized_body_is_refused_before_it_ends(service):
    size = MOST_BODY_BYTES + 1000
    with ExitStack() as stack:
        declared = begun(service, stack, f"Content-Length: {size}", PART)
        streamed = begun(service, stack, "Transfer-Encoding: chunked", b"%x\r\n" % (2 * size) + PART + bytes(size))
        assert [one.recv(12) for one in (declared, streamed)] == [b"HTTP/1.1 413"] * 2


@pytest.mark.long
def test_a_stuck_shard_fails_the_search_and_a_killed_one_comes_back(service):
    probe, (replica,) = service.probes[1], replicas_of(service.process, "shard-1")
    replica.suspend()
    with pytest.raises(ShardUnavailable, match="shard-1 didn't answer"):
        service.client.identify(probe)
    replica.kill()
    with irisray.Client(service.url, service.secret, patience=200) as patient:
        assert patient.identify(probe) == service.gallery.identify(probe)


@pytest.mark.long
def test_it_follows_an_upgrade_without_a_restart(service):
    before = service.client.identify(service.probes[0])
    service.gallery.upgrade(load_model(segmenter="hough"))
    assert service.client.identify(service.probes[0]) == service.gallery.identify(service.probes[0]) != before


@pytest.mark.long
def test_it_speaks_tls_and_its_encoders_grow_under_load(gallery, people, tmp_path, monkeypatch):
    (authority := trustme.CA()).cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem := tmp_path / "own.pem")
    probes = collect(people / "vis.csv")
    with served(gallery.database.folder, "--certificate", pem, "--key", pem, "--encoders", 2) as own:
        with pytest.raises(ServiceError, match="CERTIFICATE_VERIFY_FAILED"):
            irisray.Client(own.url, own.secret).info()
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        client, expected = irisray.Client(own.url, own.secret), gallery.identify(probes)

        def grown():
            with ThreadPoolExecutor(16) as pool:
                assert [one for (one,) in pool.map(client.identify, probes)] == expected
            headers, trust = {"Authorization": f"Bearer {own.secret}"}, ssl.create_default_context()
            return (
                httpx.get(f"{own.url}/v1/ready", headers=headers, verify=trust, trust_env=False).json()["encoders"] == 2
            )

        wait_until(grown)
        assert grown()


@pytest.mark.long
def test_stopping_finishes_the_requests_in_hand(gallery, people):
    files = [("image", one.image.read_bytes()) for one in collect(people / "vis.csv")] * 2
    with ThreadPoolExecutor(4) as pool, served(gallery.database.folder) as own:
        http = http_for(own.url, own.secret)
        asked = [pool.submit(http.post, "identify/batch", files=files) for _ in range(4)]
        wait_until(lambda: http.get("ready").json()["working"] == 4)
    assert [len(one.result().json()["results"]) for one in asked] == [32] * 4


@pytest.mark.long
def test_memory_stays_flat_over_20000_requests(gallery, people, shots):
    """Most are searches, with some unusable images, enrolments and deletions among them."""
    photo, strips, newcomer = collect(people / "vis.csv")[0], shots(), shots([1], ["left"], shot=1)
    with served(gallery.database.folder) as own:
        client = irisray.Client(own.url, gallery.create_token("soak", ["search", "enroll", "admin"], 10**6).secret)

        def ask(number):
            if number % 500 == 0:
                return client.enroll(newcomer), client.delete(newcomer[0].subject)
            return client.identify({1: photo, 2: b"junk"}.get(number % 20, strips[number % len(strips)]))

        def megabytes_after(requests):
            with ThreadPoolExecutor(4) as pool:
                assert all(pool.map(ask, range(requests)))
            held = (one.memory_info() for one in own.process.children(recursive=True))
            return sum(one.rss - one.shared for one in held) / 1e6

        warm, *later = (megabytes_after(requests) for requests in (2000, 9000, 9000))
    print(f"MB after 2,000, 11,000 and 20,000 requests: {warm:.0f}, {later[0]:.0f}, {later[1]:.0f}")
    assert max(later) < 1.03 * warm


def test_an_unsafe_or_impossible_address_is_refused_before_ray_starts(cli, gallery):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for *options, cause in [
            ("--port", taken.getsockname()[1], "choose another with --port"),
            ("--host", "0.0.0.0", "--certificate and --key"),
            ("--host", "eyes.invalid", "IP addresses"),
            ("--key", __file__, "go together"),
            ("--certificate", __file__, "--key", __file__, "aren't a PEM"),
            ("--shards", 0, "shards must be"),
        ]:
            refused = cli("serve", gallery.database.folder, *options)
            assert (refused.status, cause in refused.err) == (2, True)
    assert gallery.tokens() == []
