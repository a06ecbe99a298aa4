"""A private Ray on loopback. Left to its defaults, Ray listens on the network and probes outside addresses."""

import logging
import os
import secrets
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path
from unittest.mock import patch

from irisray.errors import ServiceError, SettingsError
from irisray.locations import Location, write

# Ray reads these when it is imported.
STAY_LOCAL = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On Linux too, this makes the node's address 127.0.0.1.
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "RAY_GRAFANA_HOST": "DISABLED",
    "RAY_AUTH_MODE": "token",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_SERVE_ENABLE_HA_PROXY": "0",  # HAProxy would listen on every interface.
    # These three take a third off each hop between Serve's processes.
    "RAY_SERVE_USE_GRPC_BY_DEFAULT": "1",
    "RAY_SERVE_RUN_USER_CODE_IN_SEPARATE_THREAD": "0",
    "RAY_SERVE_RUN_ROUTER_IN_SEPARATE_LOOP": "0",
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.2",
    "TUNE_GLOBAL_CHECKPOINT_S": "1",  # How stale a killed search's record can be.
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "RAY_worker_niceness": "0",
    "GLOO_SOCKET_IFNAME": "lo",
    "NCCL_SOCKET_IFNAME": "lo",
}
_ON_RAY = ContextVar("on_ray", default=False)
_STARTED = threading.Event()


@contextmanager
def private_environment() -> Iterator[dict[str, str]]:
    """The variables under which a Ray that is started stays on loopback and needs a token."""
    # Ray's Unix sockets live in this folder, and their paths can't be long.
    with tempfile.TemporaryDirectory(prefix="irisray-", dir="/tmp", ignore_cleanup_errors=True) as folder:
        token = Path(folder, "token")
        write(token, secrets.token_hex(32).encode())
        # Ray asks the clouds' metadata addresses where it is, unless it finds this file in its home folder.
        Path(folder, "ray_bootstrap_config.yaml").write_text("{}")
        yield STAY_LOCAL | {"HOME": folder, "RAY_TMPDIR": folder, "RAY_AUTH_TOKEN_PATH": str(token)}


@contextmanager
def local_ray(cpus: int) -> Iterator[None]:
    """Start Ray, and stop it on leaving or on SIGTERM. Import Ray only inside."""
    home = str(Path.home())
    with private_environment() as variables, patch.dict(os.environ, variables):
        import ray
        from ray._private import ray_constants

        if ray_constants.ENABLE_RAY_CLUSTER or ray.is_initialized():
            raise ServiceError("this process already uses Ray, so irisray can't keep it on loopback: use a new one")
        if _STARTED.is_set():
            raise ServiceError("Ray can't be started a second time in one process: use a new one")
        _STARTED.set()
        try:
            ray.init(
                address="local",
                num_cpus=cpus,
                include_dashboard=False,
                object_store_memory=200 << 20,
                runtime_env={"env_vars": {"HOME": home}},
                logging_level=logging.ERROR,
                log_to_driver=False,
            )
            os.environ["HOME"] = home
            if threading.current_thread() is threading.main_thread():
                signal.signal(signal.SIGTERM, signal.default_int_handler)  # Ray's own would skip our clean-up.
            yield
        finally:
            ray.shutdown()


def in_job() -> bool:
    return "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ


def reachable(out: Location, name: str = "--out") -> Location:
    """`out` as every worker can find it."""
    if isinstance(out, Path) and in_job() and not out.is_absolute():
        raise SettingsError(
            f"a job's own folder is deleted when it ends: give {name} as an absolute path or an address"
        )
    return out.absolute() if isinstance(out, Path) else out


@contextmanager
def on_ray(cpus: int) -> Iterator[None]:
    """Join the cluster that runs this job, or else start a private Ray. Inside another such block, use its Ray."""
    if _ON_RAY.get():
        yield
        return
    with ExitStack() as stack:
        if in_job():
            import ray

            ray.init(address=os.environ["RAY_ADDRESS"])
        else:
            stack.enter_context(local_ray(cpus))
        stack.callback(_ON_RAY.reset, _ON_RAY.set(True))
        yield
