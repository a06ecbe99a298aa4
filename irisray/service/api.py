"""The routes under /v1, as a plain ASGI app."""

import hmac
from typing import Annotated

from fastapi import Depends, FastAPI, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from starlette.datastructures import UploadFile
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from irisray import defaults
from irisray.data.records import Record
from irisray.errors import GalleryError, IrisrayError
from irisray.eye.photo import MAX_BYTES
from irisray.gallery import Gallery

ENVELOPE_BYTES = 64_000  # Room for the multipart headers round an image of the largest size.


def make_app(gallery: Gallery, token: str) -> FastAPI:
    """Only health answers without the token."""
    # The interactive docs would load scripts from outside.
    app = FastAPI(title="irisray", openapi_url=None)
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_BYTES + ENVELOPE_BYTES)

    async def authorise(shown: Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())]) -> None:
        if not hmac.compare_digest(shown.credentials.encode(), token.encode()):
            raise HTTPException(401, "the bearer token is wrong", headers={"WWW-Authenticate": "Bearer"})

    @app.exception_handler(IrisrayError)
    async def refuse(_: Request, error: IrisrayError) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, 503 if isinstance(error, GalleryError) else 422)

    @app.get("/v1/health")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @app.post("/v1/identify", dependencies=[Depends(authorise)])
    async def identify(
        request: Request,
        spectrum: str | None = None,
        fpir: float = defaults.FPIR,
        top: int = defaults.TOP,
        exact: bool = False,
    ) -> JSONResponse:
        # Declaring the upload as a parameter would have FastAPI read it before the token is checked.
        async with request.form(max_files=1) as form:
            image = form.get("image")
            if not isinstance(image, UploadFile):
                raise HTTPException(422, "send the photo as a multipart file named 'image'")
            if others := sorted(
                (set(form) - {"image"}) | (set(request.query_params) - {"spectrum", "fpir", "top", "exact"})
            ):
                raise HTTPException(
                    422, f"unexpected {others[0]!r}: spectrum, fpir, top and exact go in the query string"
                )
            record = Record(image.filename or "image", await image.read())
        (result,) = await run_in_threadpool(
            gallery.identify, record, spectrum=spectrum, fpir=fpir, top=top, exact=exact
        )
        return JSONResponse(result.to_dict(), 422 if result.decision == "unusable" else 200)

    return app
