"""Every refusal, as `{"error": {"code": ..., "message": ...}}`."""

from collections.abc import Mapping
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from irisray.errors import Conflict, GalleryError, IrisrayError, ModelError, NotFound, ShardUnavailable, UnusableImage

KINDS = {
    NotFound: (404, "not_found"),
    Conflict: (409, "conflict"),
    ShardUnavailable: (503, "part_unavailable"),
    GalleryError: (503, "gallery_unavailable"),
    ModelError: (503, "gallery_unavailable"),
    UnusableImage: (422, "unusable_image"),
    IrisrayError: (422, "bad_request"),
}
SOON = {"Retry-After": "1"}


@dataclass(frozen=True)
class Cause:
    code: str
    message: str


@dataclass(frozen=True)
class Problem:
    """If every image was unusable, the usual answer's fields stand beside `error`."""

    error: Cause


class Refusal(HTTPException):
    def __init__(self, status: int, code: str, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(status, message, headers)
        self.code = code


def reply_to(error: Exception, answer: Mapping[str, Any] | None = None) -> JSONResponse:
    refusal = _refusal(error)
    body = {**(answer or {}), "error": {"code": refusal.code, "message": refusal.detail}}
    return JSONResponse(body, refusal.status_code, refusal.headers)


def handle_problems(app: FastAPI) -> None:
    async def handle(request: Request, error: Exception) -> JSONResponse:
        reply = reply_to(error)
        if reply.status_code == 405 and (methods := app.openapi()["paths"].get(request.scope["path"])):
            reply.headers["Allow"] = ", ".join(methods).upper()  # Starlette names only the first route's.
        return reply

    for kind in (IrisrayError, HTTPException, RequestValidationError, Exception):
        app.add_exception_handler(kind, handle)


def _refusal(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, HTTPException):
        code = HTTPStatus(error.status_code).phrase.lower().replace(" ", "_")
        return Refusal(error.status_code, code, error.detail, error.headers)
    if isinstance(error, RequestValidationError):
        causes = (f"{' '.join(map(str, one['loc']))}: {_plain(one['msg'])}" for one in error.errors()[:5])
        return Refusal(422, "bad_request", "; ".join(causes))
    for kind, (status, code) in KINDS.items():
        if isinstance(error, kind):
            return Refusal(status, code, str(error), SOON if status == 503 else None)
    return Refusal(500, "internal_error", f"the service failed with {type(error).__name__}: its log has more")


def _plain(message: str) -> str:
    return "must be a file, as in curl -F image=@photo.jpg" if "UploadFile" in message else message
