"""Real Ray, always started by irisray itself, in a child process."""

import ipaddress
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import httpx
import psutil
import pytest
import tomli_w
from servers import run
from training_help import TINY

SERVE_APP = Path(__file__).parents[1] / "serve_app.py"


def test_the_demo_finds_people_through_the_service_and_writes_a_page(tmp_path):
    summary = re.search(r"Found (\d+) of 12 .* 4 of 4 strangers, with 0 wrong", run("demo", "--out", tmp_path).stdout)
    page = (tmp_path / "report.html").read_text()
    assert int(summary[1]) >= 10
    assert (page.count("data:image/jpeg"), "://" in page) == (32, False)


def test_serve_app_answers_on_loopback_and_leaves_nothing_after_sigterm(gallery, people, rows):
    command = [sys.executable, SERVE_APP, gallery.database.folder, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | {"IRISRAY_TOKEN": ""}) as server:
        try:
            address = re.search(r"http://127\.0\.0\.1:(\d+)", server.stdout.readline())
            started = psutil.Process(server.pid).children(recursive=True)
            listening = {one.laddr for child in started for one in child.net_connections() if one.status == "LISTEN"}
            assert {one.ip for one in listening if one.port == int(address[1])} == {"127.0.0.1"}

            def ask(token):
                files = {"image": (people / rows["vis"][0]["path"]).read_bytes()}
                headers = {"Authorization": f"Bearer {token}"}
                return httpx.post(
                    f"{address[0]}/v1/identify", files=files, headers=headers, timeout=60, trust_env=False
                )

            token = (gallery.database.folder / "token").read_text().strip()
            assert ask("wrong").status_code == 401
            assert ask(token).json()["candidates"][0]["subject"] == rows["vis"][0]["subject"]
            gallery.delete(rows["vis"][0]["subject"])
            assert ask(token).json()["decision"] == "no_match"
        finally:
            server.terminate()
    assert server.returncode == 0
    assert [one for one in psutil.wait_procs(started, timeout=30)[1] if one.status() != psutil.STATUS_ZOMBIE] == []


def test_a_taken_port_is_refused_before_ray_starts(cli, gallery):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        refused = cli("serve", gallery.database.folder, "--port", taken.getsockname()[1])
    assert (refused.status, "choose another with --port" in refused.err) == (2, True)


@pytest.mark.long
@pytest.mark.parametrize("command", ["demo", "train", "tune"])
def test_nothing_reaches_beyond_loopback(command, vgg, tmp_path):
    """Traced in a network namespace that has only loopback, so that a fault here couldn't reach anything either."""
    isolated = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]
    traced = ["strace", "-f", "--seccomp-bpf", "-e", "trace=connect,sendto,sendmsg,sendmmsg", "-o", tmp_path / "trace"]
    (tmp_path / "tiny.toml").write_text(tomli_w.dumps(TINY["cpgan"] | {"vgg": vgg}))
    tiny = ["--config", tmp_path / "tiny.toml"]
    arguments = {"demo": [], "train": ["cpgan", *tiny], "tune": ["lambdas", "--trials", 2, *tiny]}[command]
    run(command, *arguments, "--out", tmp_path / "out", before=[*isolated, *traced])
    trace = (tmp_path / "trace").read_text()
    addresses = {
        ipaddress.ip_address(one.removeprefix("::ffff:"))
        for one in re.findall(r'inet_(?:addr\(|pton\(AF_INET6, )"(.+?)"', trace)
    }
    assert {address.is_loopback for address in addresses} == {True}, addresses
    assert "htons(53)" not in trace
