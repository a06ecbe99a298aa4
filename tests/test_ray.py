"""Real Ray, always started by irisray itself, in a child process."""

import ipaddress
import re

import pytest
import tomli_w
from servers import run
from training_help import TINY


def test_the_demo_finds_people_through_the_service_and_writes_a_page(tmp_path):
    summary = re.search(r"Found (\d+) of 12 .* 4 of 4 strangers, with 0 wrong", run("demo", "--out", tmp_path).stdout)
    page = (tmp_path / "report.html").read_text()
    assert int(summary[1]) >= 10
    assert (page.count("data:image/jpeg"), "://" in page) == (32, False)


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
