"""Run the API on Ray Serve, on loopback."""

import logging
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fastapi import FastAPI

from irisray.cluster.local import local_ray
from irisray.data.simulator import make_eye, take_photo
from irisray.errors import ServiceError
from irisray.gallery import Gallery
from irisray.gallery.database import Place, is_url
from irisray.service.api import make_app

HOST = "127.0.0.1"


@contextmanager
def serving(gallery: Place, token: str, port: int) -> Iterator[str]:
    """Yields the service's address once it answers, and stops it afterwards. Port 0 takes a free one."""
    port, gallery = _free_port(port), gallery if is_url(gallery) else Path(gallery).resolve()

    def start_replica() -> FastAPI:
        opened = Gallery(gallery, actor="service")
        opened.identify(take_photo(make_eye(0, 0, 0), "vis", 0).pixels)  # Loads the templates and the kernels.
        return make_app(opened, token)

    with local_ray(cpus=2):
        from ray import serve

        logging.getLogger("ray.serve").addFilter(lambda record: record.levelno >= logging.WARNING)
        quiet = {"enable_access_log": False, "log_level": "WARNING"}
        try:
            serve.start(http_options={"host": HOST, "port": port}, logging_config=quiet)
            replica = serve.ingress(start_replica)(type("Irisray", (), {}))
            serve.run(serve.deployment(replica, max_ongoing_requests=8, logging_config=quiet).bind())
            yield f"http://{HOST}:{port}"
        finally:
            serve.shutdown()


def _free_port(port: int) -> int:
    try:
        with socket.create_server((HOST, port)) as listener:
            return int(listener.getsockname()[1])
    except OSError as error:
        raise ServiceError(f"can't listen on port {port} ({error.strerror}): choose another with --port") from None
