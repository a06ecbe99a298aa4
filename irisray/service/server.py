"""Run the service on one machine, on a private Ray."""

import asyncio
import ipaddress
import logging
import os
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from irisray.cluster.local import local_ray
from irisray.errors import ServiceError
from irisray.gallery.database import Place, is_url
from irisray.service.settings import ServiceSettings

USUAL = ServiceSettings()


@dataclass(frozen=True)
class Listener:
    """Port 0 takes a free one. With a certificate and its key, it speaks HTTPS."""

    host: str = "127.0.0.1"
    port: int = 0
    certificate: Path | None = None
    key: Path | None = None

    def options(self, behind_tls_proxy: bool) -> dict[str, str | int]:
        """Ray Serve's, once they are known to work and to be safe."""
        try:
            address = ipaddress.ip_address("127.0.0.1" if self.host == "localhost" else self.host)
        except ValueError:
            raise ServiceError(f"--host must be one of this machine's IP addresses, not {self.host!r}") from None
        if not (address.is_loopback or self.certificate or behind_tls_proxy):
            raise ServiceError("beyond loopback, give --certificate and --key, or declare --behind-tls-proxy")
        secure = self._tls()
        family = socket.AF_INET if address.version == 4 else socket.AF_INET6
        try:
            with socket.create_server((str(address), self.port), family=family) as listener:
                return {"host": str(address), "port": listener.getsockname()[1], **secure}
        except OSError as error:
            cause = f"can't listen on port {self.port} of {address} ({error.strerror})"
            raise ServiceError(f"{cause}: choose another with --port") from None

    def _tls(self) -> dict[str, str]:
        if not self.certificate and not self.key:
            return {}
        if not self.certificate or not self.key:
            raise ServiceError("--certificate and --key go together")
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(self.certificate, self.key, password="")
        except OSError as error:
            raise ServiceError(f"they aren't a PEM certificate and its key, with no password: {error}") from None
        return {"ssl_certfile": str(self.certificate.resolve()), "ssl_keyfile": str(self.key.resolve())}


def log_folder() -> Path:
    """While it is serving."""
    return Path(os.environ["RAY_TMPDIR"], "ray/session_latest/logs/serve")


@contextmanager
def serving(gallery: Place, settings: ServiceSettings = USUAL, listener: Listener | None = None) -> Iterator[str]:
    """Yields the service's address once it answers, and stops it afterwards."""
    options = (listener or Listener()).options(settings.behind_tls_proxy)
    with local_ray(cpus=settings.processes):
        from ray import serve

        from irisray.service.deployments import QUIET, bound

        logging.getLogger("ray.serve").addFilter(lambda record: record.levelno >= logging.WARNING)
        serve.start(http_options=options, logging_config=QUIET)
        try:
            ingress = serve.run(bound(str(gallery if is_url(gallery) else Path(gallery).resolve()), settings))
        except RuntimeError as error:
            raise ServiceError(f"the service didn't start: {str(error).strip().splitlines()[-1]}") from None

        async def close() -> None:
            await ingress.close.remote()

        host = f"[{options['host']}]" if ":" in str(options["host"]) else options["host"]
        try:
            yield f"{'https' if 'ssl_keyfile' in options else 'http'}://{host}:{options['port']}"
        finally:
            logging.getLogger("ray.serve").disabled = True  # It would complain that the loop below has ended.
            # Serve would stop the shards beside the ingress, while it still needs them.
            with suppress(TimeoutError):
                asyncio.run(asyncio.wait_for(close(), settings.timeout))
            serve.delete("default")
