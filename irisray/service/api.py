"""The API under /v1 and the console, as a plain ASGI app."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request
from fastapi.responses import FileResponse

from irisray.service import eye_routes, gallery_routes, state_routes
from irisray.service.guard import CONSOLE, Guard
from irisray.service.office import Office
from irisray.service.problems import Problem, handle_problems

PROBLEMS: dict[int | str, dict[str, Any]] = {
    kind: {"model": Problem, "description": "`code` and `message` name the cause."} for kind in ("4XX", "5XX")
}


def make_app(office: Office) -> FastAPI:
    # FastAPI's own pages would load scripts from outside, and its traces would hold the subjects in queries.
    untraced: Any = dict.fromkeys(("tracing", "metrics", "logs", "auto_configure"), False)
    app = FastAPI(
        title="irisray", version=version("irisray"), openapi_url=None, redirect_slashes=False, telemetry=untraced
    )
    app.state.office = office
    app.add_middleware(Guard, office=office)
    handle_problems(app)
    for routes in (eye_routes, gallery_routes, state_routes):
        app.include_router(routes.router, prefix="/v1", responses=PROBLEMS)

    async def console(request: Request) -> FileResponse:
        return FileResponse(Path(__file__).with_name("console") / CONSOLE[request.scope["path"]])

    for path in CONSOLE:
        app.add_api_route(path, console, include_in_schema=False)
    return app
