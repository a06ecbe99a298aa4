"""A Ray job server, a mock S3 and PostgreSQL, all on loopback."""

import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import psutil
import psycopg
import pytest

from irisray.cluster.local import private_environment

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


@pytest.fixture(scope="session")
def postgres():
    """Debian's server, which refuses to run as root. Each call gives the URL of a new database."""
    programs, (port,) = max(Path("/usr/lib/postgresql").glob("*/bin")), free_ports(1)
    user, password = "postgres" if os.geteuid() == 0 else None, secrets.token_hex(8)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(password)
        if user:
            shutil.chown(folder, user)
        quiet = {"user": user, "cwd": folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        options = ("--username=eyes", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--no-sync")
        subprocess.run([programs / "initdb", "data", *options], check=True, **quiet)
        with subprocess.Popen(
            [programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", ""], **quiet
        ) as server:
            wait_until(
                lambda: (
                    not subprocess.run(
                        [programs / "pg_isready", "-h", "127.0.0.1", "-p", str(port)], **quiet
                    ).returncode
                )
            )
            address = f"postgresql://eyes:{password}@127.0.0.1:{port}/"

            def create():
                with psycopg.connect(address + "postgres", autocommit=True) as connection:
                    connection.execute(f"CREATE DATABASE {(name := f'g{secrets.token_hex(8)}')}")
                return address + name

            yield create
            server.send_signal(signal.SIGQUIT)


def run(*arguments, before=()):
    done = subprocess.run([*before, *IRISRAY, *map(str, arguments)], capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return done
