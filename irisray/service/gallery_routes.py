"""The routes that read and look after the gallery."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Path, Query, Response

from irisray.errors import Conflict
from irisray.gallery import browsing
from irisray.gallery.store import Event
from irisray.results import AuditLine, GalleryInfo, Person, Token
from irisray.service import forms
from irisray.service.eye_routes import Results
from irisray.service.office import Administrator, Anyone, Viewer

router = APIRouter(tags=["gallery"])


@dataclass(frozen=True)
class Deleted:
    templates: int


@router.get("/gallery")
def info(caller: Anyone) -> GalleryInfo:
    """Count the people, eyes and templates."""
    return caller.gallery.info()


@router.get("/people")
def people(caller: Viewer, query: Annotated[forms.PeoplePage, Query()]) -> Results[Person]:
    """A page of people, in the order of their subjects."""
    store = caller.gallery.session().store
    found = browsing.people(store, query.like, query.after, query.limit)
    store.log([Event("read", f"a list of {len(found)} people")])
    return Results(found)


@router.get("/person")
def person(caller: Viewer, query: Annotated[forms.OnePerson, Query()]) -> Person:
    """One person's enrolled images. A subject can be any text, so it goes in the query and not in the path."""
    found = caller.gallery.person(query.subject)
    caller.gallery.session().store.log([Event("read", f"{len(found.images)} entries", found.subject)])
    return found


@router.delete("/person")
def delete(caller: Administrator, query: Annotated[forms.SomePeople, Query()]) -> Deleted:
    """Remove people, with their crops and templates. If one is unknown, nobody is removed."""
    return Deleted(caller.gallery.delete(*query.subject))


@router.get("/images/{image}", response_class=Response, responses={200: {"content": {"image/png": {}}}})
def crop(caller: Viewer, image: Annotated[forms.Id, Path()]) -> Response:
    """An enrolled image's crop."""
    return Response(caller.gallery.crop(image), media_type="image/png")


@router.get("/audit")
def audit(caller: Administrator, query: Annotated[forms.AuditPage, Query()]) -> Results[AuditLine]:
    """A page of the audit log, oldest first."""
    return Results(browsing.audit_lines(caller.gallery.session().store, query.subject, query.after, query.limit))


@router.get("/token")
def own_token(caller: Anyone) -> Token:
    """The caller's own name, rights and rate."""
    return caller.token


@router.get("/tokens")
def tokens(caller: Administrator) -> Results[Token]:
    """Every token, without its secret."""
    return Results(caller.gallery.tokens())


@router.post("/tokens", status_code=201)
def create_token(caller: Administrator, wanted: forms.NewToken) -> Token:
    """Only this answer has its secret."""
    return caller.gallery.create_token(wanted.name, wanted.rights, wanted.per_minute)


@router.delete("/tokens/{name}", status_code=204)
def revoke_token(caller: Administrator, name: str) -> None:
    """Its next request is refused."""
    if name == caller.token.name:
        raise Conflict("a token can't revoke itself, which might lock everyone out: use another")
    caller.gallery.revoke_token(name)
