"""What a request must pass before its body is read: TLS, a token, that token's rate, and the limits on bodies."""

import asyncio
import ipaddress
import math
import time
from dataclasses import dataclass
from urllib.parse import unquote_to_bytes

from fastapi.concurrency import run_in_threadpool
from fastapi.security.utils import get_authorization_scheme_param
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from irisray.errors import IrisrayError
from irisray.gallery import tokens
from irisray.interface import MOST_BODY_BYTES
from irisray.service.office import Office
from irisray.service.problems import Refusal, reply_to

CONSOLE = {"/": "index.html", "/console.js": "console.js", "/console.css": "console.css"}  # They hold no data.
HEALTH = "/v1/health"
IMAGES = "multipart/form-data"
SILENCE_SECONDS = 60  # In the middle of a body.
GAVE_UP = 499  # Counted for a caller who left before the answer.
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data: blob:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def is_loopback(host: str) -> bool:
    return ipaddress.ip_address(host).is_loopback


@dataclass(frozen=True)
class Guard:
    """It leaves the caller's token in the request's state."""

    app: ASGIApp
    office: Office

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        began, status = time.perf_counter(), GAVE_UP

        async def sending(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        try:
            await self._admit(scope)
            await self.app(scope, _limited(receive), sending)
        except (Refusal, IrisrayError) as error:
            await reply_to(error)(scope, receive, sending)
        except Exception:
            status = 500
            raise
        finally:
            route = getattr(scope.get("route"), "name", "none")
            self.office.metrics.requests.labels(route, status).inc()
            self.office.metrics.seconds.labels(route).observe(time.perf_counter() - began)

    async def _admit(self, scope: Scope) -> None:
        if scope["path"] == HEALTH:
            return
        # A Serve config sets the address apart from the application, so it is checked here as well as at the start.
        if not (scope["scheme"] == "https" or self.office.settings.behind_tls_proxy or is_loopback(scope["server"][0])):
            raise Refusal(403, "tls_required", "beyond loopback the service needs TLS, or a declared proxy that has it")
        if scope["path"] in CONSOLE:
            return
        headers = Headers(scope=scope)
        scheme, secret = get_authorization_scheme_param(headers.get("authorization"))
        store = self.office.gallery.session().store
        if scheme.lower() != "bearer" or not (token := await run_in_threadpool(tokens.holder, store, secret)):
            cause = "the bearer token is missing, wrong or revoked"
            raise Refusal(401, "unauthorised", cause, {"WWW-Authenticate": "Bearer"})
        if wait := self.office.allowances.take(token):
            cause = f"the token {token.name!r} has used its {token.per_minute} requests a minute"
            raise Refusal(429, "rate_limited", cause, {"Retry-After": str(math.ceil(wait))})
        _check_length(int(headers.get("content-length", 0)))
        _check_query(scope["query_string"])
        if scope["method"] == "POST":
            kind = "application/json" if scope["path"] == "/v1/tokens" else IMAGES
            if not headers.get("content-type", kind).lower().startswith(kind):
                example = ", as in curl -F image=@photo.jpg" if kind == IMAGES else ""
                raise Refusal(415, "wrong_type", f"send {kind}{example}")
            if kind == IMAGES:
                self.office.check_room()
        scope.setdefault("state", {})["token"] = token


def _check_query(query: bytes) -> None:
    """Starlette would put one stand-in for every bad byte, and so make two names one."""
    try:
        unquote_to_bytes(query.decode("ascii")).decode()
    except UnicodeDecodeError:
        raise Refusal(422, "bad_request", "the query must be UTF-8, percent-encoded") from None


def _check_length(length: int) -> None:
    if length > MOST_BODY_BYTES:
        raise Refusal(413, "too_large", f"the request is larger than the limit of {MOST_BODY_BYTES // 10**6} MB")


def _limited(receive: Receive) -> Receive:
    length = 0

    async def limited() -> Message:
        nonlocal length
        try:
            message = await asyncio.wait_for(receive(), SILENCE_SECONDS)
        except TimeoutError:
            raise Refusal(408, "too_slow", f"the request's body stopped for {SILENCE_SECONDS} seconds") from None
        _check_length(length := length + len(message.get("body", b"")))
        return message

    return limited
