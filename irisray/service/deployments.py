"""The Ray Serve application: an ingress, encoders that autoscale, and a replicated deployment for each shard."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import ray
from ray import serve
from ray._private.authentication.authentication_utils import is_token_auth_enabled
from ray.serve.handle import DeploymentHandle
from starlette.types import ASGIApp

from irisray.errors import ServiceError, SettingsError
from irisray.gallery import Gallery
from irisray.gallery.database import is_url
from irisray.service.api import make_app
from irisray.service.office import ENCODERS, Office, shard_name
from irisray.service.remote import Parts, RemoteWorkers
from irisray.service.replicas import BATCH, Encoder, Shard, division_of
from irisray.service.settings import ServiceSettings
from irisray.settings import updated

# Access logs would hold the subjects in queries.
QUIET = {"enable_access_log": False, "log_level": "WARNING"}
ON_THE_HEAD = {"resources": {"node:__internal_head__": 0.0001}}
# Batches use one thread for each image, and these libraries' own pools would only fight them for the cores.
THREADS = {"OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1", "OMP_WAIT_POLICY": "PASSIVE"}
OPEN_REQUESTS = 2048  # More than any `queue`, so that the ingress refuses first, and says why.


@serve.ingress()
class Ingress:
    """There is one, so a token's rate and the metrics are counted in one place."""

    def __init__(
        self, gallery: str, settings: ServiceSettings, encoders: DeploymentHandle, *shards: DeploymentHandle
    ) -> None:
        opened, name = Gallery(gallery), serve.get_replica_context().app_name
        opened.session().model()
        parts = Parts(encoders.read, encoders.run, [one.step for one in shards], division_of(gallery, len(shards)))
        workers = partial(RemoteWorkers, parts, settings.timeout)
        self._office = Office(opened, settings, workers, partial(_running, name))

    async def close(self) -> None:
        await self._office.close()

    def __serve_build_asgi_app__(self) -> ASGIApp:
        return make_app(self._office)


def application(arguments: Mapping[str, Any]) -> serve.Application:
    """For a Serve config's `import_path`. Its `args` are `gallery`, and any of the `ServiceSettings`."""
    if not isinstance(gallery := arguments.get("gallery"), str):
        raise SettingsError("args must have `gallery`: a postgresql:// URL, or a folder on the head node")
    return bound(gallery, updated(ServiceSettings(), {key: one for key, one in arguments.items() if key != "gallery"}))


def bound(gallery: str, settings: ServiceSettings) -> serve.Application:
    if not is_token_auth_enabled():
        raise ServiceError("anyone who reaches this Ray's ports could read the gallery: set RAY_AUTH_MODE=token")
    with Gallery(gallery) as opened:
        opened.session()
    resources = {"num_cpus": settings.cpus, "num_gpus": settings.gpus_each(ray.cluster_resources().get("GPU", 0))}
    # SQLite can't be shared between nodes.
    actor = resources | {"runtime_env": {"env_vars": THREADS}} | ({} if is_url(gallery) else ON_THE_HEAD)
    shared: dict[str, Any] = {"logging_config": QUIET, "health_check_period_s": 2, "graceful_shutdown_wait_loop_s": 0.2}
    scaling = {
        "min_replicas": 1,
        "max_replicas": settings.encoders,
        "target_ongoing_requests": BATCH // 4,
        "upscale_delay_s": 5,
        "look_back_period_s": 15,
    }
    encoders = serve.deployment(
        Encoder,
        name=ENCODERS,
        autoscaling_config=scaling,
        max_ongoing_requests=BATCH,
        ray_actor_options=actor,
        **shared,
    )
    shard = serve.deployment(
        Shard, num_replicas=settings.replicas, max_ongoing_requests=BATCH, ray_actor_options=actor, **shared
    )
    ingress = serve.deployment(
        Ingress,
        name="ingress",
        max_ongoing_requests=OPEN_REQUESTS,
        max_queued_requests=OPEN_REQUESTS // 4,
        ray_actor_options={"num_cpus": 0, "runtime_env": {"env_vars": THREADS}} | ON_THE_HEAD,
        **shared,
    )
    shards = (shard.options(name=shard_name(n)).bind(gallery, n, settings.shards) for n in range(settings.shards))
    return ingress.bind(gallery, settings, encoders.bind(gallery), *shards)


def _running(name: str) -> dict[str, int]:
    deployments = serve.status().applications[name].deployments
    return {own: one.replica_states.get("RUNNING", 0) for own, one in deployments.items()}
