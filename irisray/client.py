"""A gallery that is reached through the service."""

import ipaddress
import json
import os
import re
import ssl
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cache, partial
from itertools import groupby
from operator import attrgetter
from typing import Any
from urllib.parse import quote

import httpx
import numpy as np
import tenacity
from pydantic import TypeAdapter

from irisray import defaults
from irisray.data.records import Record, clean_label
from irisray.data.sources import Source, collect
from irisray.errors import (
    Conflict,
    GalleryError,
    NotFound,
    ServiceError,
    SettingsError,
    ShardUnavailable,
    UnusableImage,
)
from irisray.eye.photo import ImageLike, load_photo, read_content
from irisray.eye.pictures import encode
from irisray.interface import (
    MOST_BODY_BYTES,
    PAGE,
    AnyGallery,
    Item,
    Probe,
    SearchSettings,
    one_persons,
    paged,
    unanswered,
)
from irisray.parallel import batches, in_order
from irisray.results import AuditLine, Enrolment, GalleryInfo, Identification, Inspection, Person, Token, Verification

VARIABLE = "IRISRAY_TOKEN"
IMAGES_AT_ONCE = 8
SEARCHES_AT_ONCE = 8  # At least. The service has the work, however few cores its caller has.
ERRORS = {
    "not_found": NotFound,
    "conflict": Conflict,
    "bad_request": SettingsError,
    "part_unavailable": ShardUnavailable,
    "gallery_unavailable": GalleryError,
}
Content = bytes | UnusableImage


class Client(AnyGallery):
    """The token is `IRISRAY_TOKEN` unless it is given. `SSL_CERT_FILE` can name a private certificate authority.

    A request that is turned away for now is repeated for up to `patience` seconds.
    """

    def __init__(self, url: str, token: str | None = None, *, patience: float = 60, timeout: float = 600) -> None:
        self._url, token = _checked(url), (os.environ.get(VARIABLE, "") if token is None else token).strip()
        if not re.fullmatch(r"[!-~]+", token):
            raise ServiceError(f"set {VARIABLE} to a token from `irisray token create`")
        self._http = httpx.Client(
            base_url=self._url,
            headers={"Authorization": f"Bearer {token}"},
            timeout=httpx.Timeout(timeout, connect=10),
            verify=ssl.create_default_context()
            if self._url.scheme == "https"
            else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
            trust_env=False,  # No proxy gets a photo.
        )
        self._retrying = tenacity.Retrying(
            retry=tenacity.retry_if_result(lambda reply: reply.headers.get("Retry-After", "").isdecimal()),
            wait=lambda state: int(_reply_in(state).headers["Retry-After"]),
            stop=tenacity.stop_before_delay(patience),
            retry_error_callback=_reply_in,
        )

    def close(self) -> None:
        self._http.close()

    def enroll_each(self, records: list[Record], check: bool = True) -> Iterator[Enrolment]:
        check = one_persons(records) and check

        def enrolled(some: list[Record]) -> list[Enrolment]:
            answers = self._each("enroll", some, {"subject": some[0].subject, "check": check}, Enrolment)
            return [
                Enrolment(record.name, *record.identity, "unusable", str(one))
                if isinstance(one, UnusableImage)
                else replace(one, path=record.name)
                for record, one in zip(some, answers, strict=True)
            ]

        parts = (some for _, own in groupby(records, attrgetter("subject")) for some in batches(own, IMAGES_AT_ONCE))
        return (one for part in in_order(enrolled, parts) for one in part)

    def identify_each(self, probes: list[Probe], settings: SearchSettings) -> Iterator[Identification]:
        query = {name: one for name, one in asdict(settings).items() if name != "freedom"} | asdict(settings.freedom)

        def identified(probe: Probe) -> Identification:
            contents = list(map(_content, probe))
            refusals = {place: str(one) for place, one in enumerate(contents) if not isinstance(one, bytes)}
            found = None
            if len(refusals) < len(probe):
                found = _parsed(Identification, self._post("identify", probe, contents, query | {"together": True}))
                refusals |= {int(place): why for place, why in found.unusable.items()}
            own = unanswered(probe, refusals, settings.fpir)
            return replace(found, probe=own.probe, unusable=own.unusable) if found and found.images else own

        return in_order(identified, probes, SEARCHES_AT_ONCE)

    def verify(
        self,
        first: ImageLike | Record,
        second: ImageLike | Record,
        *,
        fmr: float = defaults.FMR,
        max_rotation: float = defaults.ROTATION,
        mirror: bool = False,
    ) -> Verification:
        """As `irisray.verify`, with the gallery's model."""
        records = collect([first, second])
        contents = list(map(_content, records))
        if reason := "; ".join(
            f"{a.name}: {b}" for a, b in zip(records, contents, strict=True) if not isinstance(b, bytes)
        ):
            return Verification("unusable", reason, fmr)
        query = {"fmr": fmr, "max_rotation": max_rotation, "mirror": mirror}
        result = _parsed(Verification, self._post("verify", records, contents, query))
        named = result.reason and re.sub(
            r"(^|; )([01]): ", lambda at: f"{at[1]}{records[int(at[2])].name}: ", result.reason
        )
        return replace(result, reason=named)

    def inspect(self, source: Source, *, spectrum: str | None = None) -> list[Inspection]:
        """As `irisray.inspect`, with the gallery's model and gates."""
        records = collect(source, spectrum=spectrum)
        parts = in_order(lambda some: self._each("inspect", some, {}, Inspection), batches(records, IMAGES_AT_ONCE))
        return [
            Inspection(record.name, False, str(one))
            if isinstance(one, UnusableImage)
            else replace(one, path=record.name)
            for record, one in zip(records, (one for part in parts for one in part), strict=True)
        ]

    def state(self) -> dict[str, Any]:
        """The encoders and shards that are running. Raises a `GalleryError` unless the service is ready."""
        return dict(self._ask("GET", "ready").json())

    def info(self) -> GalleryInfo:
        return _parsed(GalleryInfo, self._ask("GET", "gallery").json())

    def people(self, like: str = "") -> Iterator[Person]:
        return paged(partial(self._page, "people", Person, {"like": _subject(like)}), "", attrgetter("subject"))

    def person(self, subject: str) -> Person:
        return _parsed(Person, self._ask("GET", "person", {"subject": _subject(subject)}).json())

    def crop(self, image: int) -> bytes:
        return self._ask("GET", f"images/{int(image)}").content

    def delete(self, *subjects: str) -> int:
        return int(self._ask("DELETE", "person", {"subject": list(map(_subject, subjects))}).json()["templates"])

    def audit(self, subject: str | None = None) -> Iterator[AuditLine]:
        query = {"subject": subject and _subject(subject)}
        return paged(partial(self._page, "audit", AuditLine, query), 0, attrgetter("id"))

    def create_token(self, name: str, rights: Sequence[str], per_minute: int = defaults.PER_MINUTE) -> Token:
        wanted = {"name": name, "rights": list(rights), "per_minute": per_minute}
        return _parsed(Token, self._ask("POST", "tokens", json=wanted).json())

    def tokens(self) -> list[Token]:
        return [_parsed(Token, one) for one in self._ask("GET", "tokens").json()["results"]]

    def revoke_token(self, name: str) -> None:
        self._ask("DELETE", f"tokens/{quote(name, safe='').replace('.', '%2E')}")

    def _page(self, route: str, kind: type[Item], query: dict[str, Any], after: object) -> list[Item]:
        reply = self._ask("GET", route, query | {"after": after, "limit": PAGE})
        return [_parsed(kind, one) for one in reply.json()["results"]]

    def _each(
        self, route: str, records: list[Record], query: dict[str, Any], kind: type[Item]
    ) -> list[Item | UnusableImage]:
        """Each one's result, or why it couldn't be sent."""
        contents = list(map(_content, records))
        sizes = [len(one) for one in contents if isinstance(one, bytes)]
        if len(sizes) > 1 and sum(sizes) > 0.9 * MOST_BODY_BYTES:
            return [one for record in records for one in self._each(route, [record], query, kind)]
        answers = iter(self._post(route, records, contents, query)["results"] if sizes else ())
        return [_parsed(kind, next(answers)) if isinstance(one, bytes) else one for one in contents]

    def _post(self, route: str, records: list[Record], contents: list[Content], query: dict[str, Any]) -> Any:
        """Files go under their numbers, so the service never learns their paths."""
        sent = {place: one for place, one in enumerate(contents) if isinstance(one, bytes)}
        labels = [{kind: getattr(records[place], kind) for kind in ("eye", "spectrum", "unwrapped")} for place in sent]
        files = [("image", (str(place), one)) for place, one in sent.items()]
        return self._ask("POST", route, query, files=files, data={"labels": json.dumps(labels)}).json()

    def _ask(self, method: str, route: str, query: dict[str, Any] | None = None, **body: Any) -> httpx.Response:
        given = {name: one for name, one in (query or {}).items() if one is not None}
        send = partial(self._http.request, method, f"v1/{route}", params=given, **body)
        try:
            # A deletion that failed may have taken effect, and repeating it would then hide why.
            reply = send() if method == "DELETE" else self._retrying(send)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise ServiceError(f"the service at {self._url} can't be reached: {error}") from None
        if reply.is_success:
            return reply
        try:
            code, message = (reply.json()["error"][key] for key in ("code", "message"))
        except (ValueError, KeyError, TypeError):
            raise ServiceError(f"{self._url} answered with status {reply.status_code}") from None
        if code == "unusable_image":
            return reply
        raise ERRORS.get(code, ServiceError)(message)


def _checked(url: str) -> httpx.URL:
    try:
        parsed = httpx.URL(url)
    except httpx.InvalidURL as error:
        raise ServiceError(f"the service's address is not a URL: {error}") from None
    if parsed.scheme not in ("http", "https") or not parsed.host or parsed.userinfo:
        raise ServiceError("the service's address is like https://host:8000, with no user or password")
    with suppress(ValueError):
        if parsed.scheme == "https" or parsed.host == "localhost" or ipaddress.ip_address(parsed.host).is_loopback:
            return parsed
    raise ServiceError(f"plain http would show the token and the photos to the network: use https for {parsed.host}")


def _content(record: Record) -> Content:
    """An array, or one image of several in an ISO record, goes as a PNG."""
    try:
        if isinstance(record.image, np.ndarray) or record.part is not None:
            return encode(load_photo(record.image, record.part))
        return read_content(record.image)
    except UnusableImage as refusal:
        return refusal


def _subject(text: str) -> str:
    return clean_label("subject", text) or ""


def _reply_in(state: Any) -> httpx.Response:
    reply: httpx.Response = state.outcome.result()
    return reply


def _parsed(kind: type[Item], answer: Any) -> Item:
    parsed: Item = _adapter(kind).validate_python(answer)
    return parsed


_adapter: Any = cache(TypeAdapter)
