"""The API, a Ray job server, a mock S3 and PostgreSQL, all on loopback."""

import json
import os
import re
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from types import SimpleNamespace

import httpx
import psutil
import psycopg
import pytest
import uvicorn

from irisray import Client
from irisray.cluster.local import private_environment
from irisray.defaults import RIGHTS
from irisray.gallery import schema
from irisray.gallery.workers import Workers
from irisray.service.api import make_app
from irisray.service.office import Office
from irisray.service.settings import ServiceSettings

IRISRAY = [sys.executable, "-m", "irisray"]
JOBS = Path(__file__).parents[1] / "jobs"
RAY = str(Path(sys.executable).with_name("ray"))
AWS = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_REGION": "us-east-1",
    "AWS_ACCESS_KEY_ID": "a",
    "AWS_SECRET_ACCESS_KEY": "b",
}


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def http_for(url, secret):
    return httpx.Client(
        base_url=f"{url}/v1", headers={"Authorization": f"Bearer {secret}"}, trust_env=False, timeout=120
    )


@pytest.fixture
def desk(gallery):
    """The API over `gallery`, with no Ray: its work is done in this process. `http` and `client` have every right."""
    running = {"encoders": 1, "shard-0": 1}
    office = Office(gallery, ServiceSettings(queue=4), lambda: nullcontext(Workers()), lambda: running)
    secret, server = (
        gallery.create_token("boss", RIGHTS).secret,
        uvicorn.Server(uvicorn.Config(make_app(office), log_config=None)),
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        (thread := threading.Thread(target=server.run, args=[[listener]])).start()
        with http_for(url, secret) as http, Client(url, secret, patience=0) as client:
            yield SimpleNamespace(url=url, secret=secret, http=http, client=client, office=office, running=running)
        server.should_exit = True
        thread.join()


@contextmanager
def served(place, *options, program=(sys.executable, JOBS.parent / "serve_app.py")):
    """The service, on a gallery that has no token yet. It must stop cleanly at SIGTERM, and leave no process."""
    command = [*program, place, "--port", 0, *options]
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as server:
        try:
            url, secret = (
                re.search(r"https?://\S+\d", server.stdout.readline())[0],
                server.stdout.readline().split()[-1],
            )
            yield SimpleNamespace(url=url, secret=secret, process=psutil.Process(server.pid))
            started = psutil.Process(server.pid).children(recursive=True)
        finally:
            server.terminate()
    assert server.returncode == 0
    assert [one for one in psutil.wait_procs(started, timeout=30)[1] if one.status() != psutil.STATUS_ZOMBIE] == []


def replicas_of(process, deployment):
    """Among the descendants of a process that a test started."""
    named = f"ServeReplica:default:{deployment}"
    alive = (one for one in process.children(recursive=True) if one.status() != psutil.STATUS_ZOMBIE)
    return [one for one in alive if named in "".join(one.cmdline()[:1])]


def skip_to_next_segment(gallery):
    """So that a few entries lie in several shards."""
    with gallery.session(create=True).store.changing() as (connection, now):
        connection.execute(schema.state.update().values(last_id=now.last_id | schema.SEGMENT - 1))


@pytest.fixture(scope="session")
def cluster():
    """A Ray head with its job server. `submit` runs one of the jobs on it."""
    gcs, dashboard, agent, client = free_ports(4)
    options = {
        "port": gcs,
        "dashboard-port": dashboard,
        "dashboard-agent-listen-port": agent,
        "ray-client-server-port": client,
    }
    options |= {
        "node-ip-address": "127.0.0.1",
        "dashboard-host": "127.0.0.1",
        "num-cpus": 2,
        "object-store-memory": 200 << 20,
    }
    start = [RAY, "start", "--head", "--block", "--disable-usage-stats", *(f"--{k}={v}" for k, v in options.items())]
    with private_environment() as variables:
        environment = os.environ | variables | AWS | {"RAY_API_SERVER_ADDRESS": f"http://127.0.0.1:{dashboard}"}

        def submit(script, *arguments, variables=None):
            runtime = json.dumps({"env_vars": variables or {}})
            command = [
                RAY,
                "job",
                "submit",
                "--working-dir",
                JOBS,
                "--runtime-env-json",
                runtime,
                "--",
                sys.executable,
                script,
            ]
            output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
            return subprocess.Popen([*command, *map(str, arguments)], env=environment, **output)

        with subprocess.Popen(start, env=environment, stdout=subprocess.DEVNULL) as head:
            try:
                wait_until(
                    lambda: not subprocess.run([RAY, "job", "list"], env=environment, capture_output=True).returncode
                )
                submit.head = psutil.Process(head.pid)
                yield submit
            finally:
                head.terminate()


def finished(job):
    log = job.communicate(timeout=900)[0]
    assert job.returncode == 0, log
    return log


@pytest.fixture
def s3(monkeypatch):
    """A client of a mock that has the bucket `eyes`. Child processes find it through the environment."""
    import boto3
    from moto.server import ThreadedMotoServer

    (port,) = free_ports(1)
    for name, value in (AWS | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}"}).items():
        monkeypatch.setenv(name, value)
    server = ThreadedMotoServer("127.0.0.1", port, verbose=False)
    server.start()
    client = boto3.client("s3", endpoint_url=os.environ["AWS_ENDPOINT_URL"], region_name="us-east-1")
    client.create_bucket(Bucket="eyes")
    client.variables = {"AWS_ENDPOINT_URL": os.environ["AWS_ENDPOINT_URL"]}
    yield client
    server.stop()


class Postgres:
    """Debian's server. It refuses to run as root, so in a user namespace it gets one of its own."""

    def __init__(self, host, port, namespaced=False):
        self.host, self.port, self.password = host, port, secrets.token_hex(8)
        self.before = ["unshare", "--map-user=1000", "--map-group=1000"] if namespaced else []
        self.user = "postgres" if os.geteuid() == 0 and not namespaced else None

    def __enter__(self):
        self.folder = tempfile.mkdtemp()
        Path(self.folder, "password").write_text(self.password)
        if self.user:
            shutil.chown(self.folder, self.user)
        options = ("--username=eyes", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--no-sync")
        assert self.launch("initdb", "data", *options).wait() == 0
        Path(self.folder, "data/pg_hba.conf").write_text("host all all samenet scram-sha-256\n")
        self.start()
        return self

    def __exit__(self, *_):
        self.stop(signal.SIGQUIT)
        shutil.rmtree(self.folder)

    def launch(self, program, *arguments):
        command = [*self.before, max(Path("/usr/lib/postgresql").glob("*/bin")) / program, *map(str, arguments)]
        return subprocess.Popen(
            command, user=self.user, cwd=self.folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )

    def start(self):
        self.server = self.launch("postgres", "-D", "data", "-h", self.host, "-p", self.port, "-k", "")
        wait_until(lambda: not self.launch("pg_isready", "-h", self.host, "-p", self.port, "-U", "eyes").wait())

    def stop(self, how):
        self.server.send_signal(how)
        self.server.wait()

    def create(self):
        """The URL of a new database."""
        address = f"postgresql://eyes:{self.password}@{self.host}:{self.port}/"
        with psycopg.connect(address + "postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {(name := f'g{secrets.token_hex(8)}')}")
        return address + name


@pytest.fixture(scope="session")
def postgres():
    with Postgres("127.0.0.1", *free_ports(1)) as server:
        yield server.create


def run(*arguments, before=()):
    done = subprocess.run([*before, *IRISRAY, *map(str, arguments)], capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return done
