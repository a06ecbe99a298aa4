"""The whole product on two nodes: python tests/two_nodes.py FOLDER

It trains, tunes and scores as jobs. Then it serves a sharded gallery from PostgreSQL and, under load, kills a replica,
kills a node, restarts the database and changes the shards. The nodes are network namespaces with no route out.
"""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path

import numpy as np
import psutil
import tomli_w
import trustme
import yaml
from pyarrow import parquet
from servers import JOBS, RAY, Postgres, replicas_of, skip_to_next_segment, wait_until
from training_help import STEADY, TINY, assert_same_weights, train

import irisray
from irisray.cluster.local import private_environment
from irisray.data.records import Record
from irisray.data.simulator import make_eye, take_strip
from irisray.errors import GalleryError, ServiceError
from irisray.matching.model import load_model
from irisray.training.photos import Photos

HEAD, OTHER = "10.99.0.1", "10.99.0.2"
# Ray would otherwise either refuse to join a cluster, or look for its own address by way of an outside one.
JOIN = f"""
import ray._private.ray_constants as constants, ray._private.services as services, ray.scripts.scripts as scripts
constants.ENABLE_RAY_CLUSTER, services.node_ip_address_from_perspective = True, lambda *_: "{OTHER}"
scripts.main()
"""
ENROLLED, STRANGERS, NEWCOMERS = range(40), range(100, 110), 1000


def say(text):
    print(time.strftime("%X"), text, flush=True)


def start_nodes(stack, folder):
    """Each has one CPU, so work for two needs both. Returns the worker's process."""

    def start(*command, **variables):
        process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.DEVNULL, env=os.environ | variables))
        stack.callback(process.terminate)
        return psutil.Process(process.pid)

    holder = start("unshare", "--net", "sleep", "7200")
    wait_until(lambda: not os.path.samefile(f"/proc/{holder.pid}/ns/net", "/proc/self/ns/net"))  # noqa: PTH121
    there = ("nsenter", f"--net=/proc/{holder.pid}/ns/net")
    subprocess.run(f"ip link add name link type veth peer name link netns {holder.pid}".split(), check=True)
    for node, address in (((), HEAD), (there, OTHER)):
        script = f"ip link set lo up && ip address add {address}/24 dev link && ip link set dev link up"
        subprocess.run([*node, "sh", "-c", script], check=True)
    small = ("start", "--block", "--num-cpus=1", f"--object-store-memory={200 << 20}", "--disable-usage-stats")
    first = (RAY, *small, "--head", "--port=6379", f"--node-ip-address={HEAD}", f"--dashboard-host={HEAD}")
    start(*first, XDG_CACHE_HOME=str(folder / "head"))
    wait_until(lambda: not ray("job", "list").returncode)
    second = (sys.executable, "-c", JOIN, *small, f"--address={HEAD}:6379", f"--node-ip-address={OTHER}")
    other = start(*there, *second, XDG_CACHE_HOME=str(folder / "other"))
    wait_until(lambda: OTHER in ray("list", "nodes").stdout)
    return other


def ray(*arguments, **variables):
    command = [RAY, *map(str, arguments)]
    return subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=os.environ | variables
    )


def job(*arguments, status=0):
    done = ray("job", "submit", "--working-dir", JOBS, "--", sys.executable, *arguments)
    assert done.returncode == status, done.stdout
    return done.stdout


def run_jobs(folder, url):
    assert ray("job", "list", RAY_AUTH_MODE="disabled", RAY_AUTH_TOKEN_PATH="").returncode
    irisray.simulate(eyes := folder / "eyes", 8, seed=11, shots=1)
    (config := folder / "tiny.toml").write_text(tomli_w.dumps(TINY["cpgan"] | STEADY | {"batch": 2, "rebuilt": 1}))
    job("train.py", "cpgan", eyes / "all.csv", "--config", config, "--out", folder / "two")
    one = train("cpgan", folder / "one", STEADY | {"batch": 4, "rebuilt": 2}, photos=Photos(eyes / "all.csv"))
    assert_same_weights(load_model(folder / "two"), one)
    say("Two nodes trained the weights that one process does.")

    job("tune.py", "gabor", eyes / "all.csv", "--steps", 2, "--out", folder / "tuned")
    assert load_model(folder / "tuned").history[-1]["part"] == "gabor"
    say("They tuned a Gabor bank.")

    job("score.py", eyes / "vis.csv", eyes / "nir.csv", "--out", folder / "scores")
    scores = parquet.read_table(folder / "scores")["score"].to_numpy()
    np.testing.assert_array_equal(scores, irisray.score(eyes / "vis.csv", eyes / "nir.csv").ravel())
    assert "can't be shared by several nodes" in job("enroll.py", folder / "sqlite", eyes / "nir.csv", status=1)
    assert not (folder / "sqlite").exists()
    assert "16 enrolled" in job("enroll.py", url, eyes / "nir.csv")
    say("They gave one process's scores, and enrolled into PostgreSQL but not into a folder.")


def image(person, shot):
    pixels = take_strip(make_eye(77, person, 0), "nir", shot).pixels.astype(np.uint8)
    return Record(str(person), pixels, str(person), "left", "nir", unwrapped=True)


def deploy(folder, url, shards):
    """The project's serve.yaml, with this cluster's addresses and sizes."""
    config = yaml.safe_load((JOBS.parent / "serve.yaml").read_text())
    config["http_options"] |= {"host": HEAD, **dict.fromkeys(("ssl_certfile", "ssl_keyfile"), str(folder / "own.pem"))}
    config["applications"][0]["args"] |= {"gallery": url, "shards": shards, "encoders": 1, "cpus": 0.15, "gpus": 0}
    (folder / "serve.yaml").write_text(yaml.safe_dump(config))
    command = [Path(RAY).with_name("serve"), "deploy", folder / "serve.yaml", "--address", f"http://{HEAD}:8265"]
    subprocess.run(command, check=True, capture_output=True)


class Load:
    """Searches and enrolments whose right answers are known. A request may be refused, but never answered wrongly."""

    def __init__(self, client, expected):
        self.client, self.expected, self.stop = client, expected, threading.Event()
        self.counts, self.acknowledged, self.running, self.excused = Counter(), [], [], GalleryError

    def attempt(self, work, *arguments):
        try:
            work(*arguments)
            self.counts["answered"] += 1
        except self.excused as refusal:
            self.counts[type(refusal).__name__] += 1
            time.sleep(0.2)

    def search(self, person, subject):
        (result,) = self.client.identify(image(person, 1), fpir=1e-6)
        assert (result.candidates[0].subject if result.decision == "match" else None) == subject, result

    def enrol(self, person):
        (result,) = self.client.enroll(image(person, 0), check=False)
        assert result.status != "unusable", result
        self.acknowledged.append(person)
        self.search(person, str(person))

    def searching(self, seed):
        rng = np.random.default_rng(seed)
        while not self.stop.is_set():
            person = int(rng.choice(list(self.expected)))
            self.attempt(self.search, person, self.expected[person])

    def enrolling(self):
        for person in count(NEWCOMERS):
            while person not in self.acknowledged:
                if self.stop.wait(0.5):
                    return
                self.attempt(self.enrol, person)

    def goes_on(self):
        """Waits for more answers and more enrolments."""
        answers, enrolments = self.counts["answered"] + 30, len(self.acknowledged) + 3

        def more():
            assert not any(one.done() and one.result() for one in self.running)
            return self.counts["answered"] > answers and len(self.acknowledged) > enrolments

        wait_until(more)


def serve_through_failures(folder, url, database, other):
    (authority := trustme.CA()).cert_pem.write_to_path(folder / "ca.pem")
    authority.issue_cert(HEAD).private_key_and_cert_chain_pem.write_to_path(folder / "own.pem")
    os.environ["SSL_CERT_FILE"] = str(folder / "ca.pem")
    gallery, probes = irisray.Gallery(url), [image(person, 1) for person in (*ENROLLED, *STRANGERS)]
    for part in range(2):
        skip_to_next_segment(gallery)
        gallery.enroll([image(person, 0) for person in ENROLLED[part::2]])
    secret = gallery.create_token("load", ["search", "enroll"], per_minute=10**6).secret
    client = irisray.Client(f"https://{HEAD}:8443", secret, patience=0)

    def whole(shards):
        with suppress(GalleryError, ServiceError):
            running = [one["replicas"] for one in client.state()["shards"]]
            alive = [len(replicas_of(psutil.Process(), f"shard-{n}")) for n in range(shards)]
            return running == alive == [2] * shards

    deploy(folder, url, shards=2)
    wait_until(lambda: whole(2))
    assert client.identify(probes) == gallery.identify(probes)
    assert replicas_of(other, "shard-")
    say("Two shards of two replicas, on both nodes, answer as one process does.")

    load = Load(client, {person: str(person) for person in ENROLLED} | dict.fromkeys(STRANGERS))
    with ThreadPoolExecutor(3) as pool:
        load.running = [pool.submit(load.enrolling), *(pool.submit(load.searching, seed) for seed in range(2))]
        try:
            load.goes_on()
            for what, victims in [
                ("a replica", lambda: replicas_of(psutil.Process(), "shard-1")[:1]),
                ("the worker node", lambda: [other, *other.children(recursive=True)]),
            ]:
                began = time.monotonic()
                for victim in victims():
                    with suppress(psutil.NoSuchProcess):
                        victim.kill()
                load.goes_on()
                answering = time.monotonic() - began
                wait_until(lambda: whole(2))
                whole_again = time.monotonic() - began
                say(f"Killed {what}: 30 more answers took {answering:.0f} s, and all replicas {whole_again:.0f} s.")
            database.stop(signal.SIGQUIT)  # With no checkpoint, so it must recover from its log.
            wait_until(lambda: load.counts["GalleryError"] > 5)
            database.start()
            load.goes_on()
            say("Restarted the database.")
            load.excused = (GalleryError, ServiceError)  # The ingress is replaced too.
            deploy(folder, url, shards=1)
            wait_until(lambda: whole(1))
            load.goes_on()
            say("Deployed again, with one shard.")
        finally:
            load.stop.set()
    for one in load.running:
        one.result()
    for person in load.acknowledged:
        load.search(person, str(person))
    assert client.identify(probes) == gallery.identify(probes)
    assert gallery.check().faults == ()
    say(f"No wrong answer, and all {len(load.acknowledged)} enrolments were kept: {json.dumps(load.counts)}")


def main(folder):
    with private_environment() as variables, ExitStack() as stack:
        os.environ.update(variables, GLOO_SOCKET_IFNAME="link", RAY_API_SERVER_ADDRESS=f"http://{HEAD}:8265")
        os.environ["XDG_CACHE_HOME"] = str(folder / "own")
        other = start_nodes(stack, folder)
        database = stack.enter_context(Postgres(HEAD, 5432, namespaced=True))
        url = database.create()
        run_jobs(folder, url)
        serve_through_failures(folder, url, database, other)


if __name__ == "__main__":
    if sys.argv[2:] != ["isolated"]:
        os.execvp("unshare", ["unshare", "--map-root-user", "--net", sys.executable, *sys.argv[:2], "isolated"])
    (out := Path(sys.argv[1]).absolute()).mkdir(parents=True)
    main(out)
