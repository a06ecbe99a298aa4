"""The tokens that callers of the service show. The database has only their hashes."""

import hashlib
import re
import secrets
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import bindparam, select

from irisray.defaults import RIGHTS
from irisray.errors import Conflict, NotFound, SettingsError
from irisray.gallery.schema import tokens
from irisray.gallery.store import Event, Store, now
from irisray.results import Token

NAME = r"[A-Za-z0-9][A-Za-z0-9_.@-]{0,63}"
MOST_PER_MINUTE = 10**9
HOLDER = select(tokens).where(tokens.c.digest == bindparam("digest"), tokens.c.revoked.is_(None))


def create(store: Store, name: str, rights: Sequence[str], per_minute: int) -> Token:
    if not re.fullmatch(NAME, name):
        raise SettingsError(f"a token's name is up to 64 ASCII letters, digits and _.@- signs, not {name[:80]!r}")
    if unknown := sorted(set(rights) - set(RIGHTS)):
        raise SettingsError(f"unknown right {unknown[0]!r}: choose from {', '.join(RIGHTS)}")
    if not 1 <= per_minute <= MOST_PER_MINUTE:
        raise SettingsError(f"per_minute must be from 1 to {MOST_PER_MINUTE}, not {per_minute}")
    secret, granted = f"irisray_{secrets.token_urlsafe(32)}", " ".join(one for one in RIGHTS if one in rights)
    row = {"name": name, "digest": _digest(secret), "rights": granted, "per_minute": per_minute, "created": now()}
    with store.changing() as (connection, _):
        if connection.scalar(select(tokens.c.name).where(tokens.c.name == name)):
            raise Conflict(f"there is or was a token named {name!r}: choose another name")
        made = connection.execute(tokens.insert().values(row).returning(tokens)).one()
        store.log([Event("token", f"created {name}, with rights: {granted or 'none'}")], connection)
    return replace(_token(made), secret=secret)


def revoke(store: Store, name: str) -> None:
    with store.database.writing() as connection:
        own = tokens.c.name == name
        if not re.fullmatch(NAME, name) or not connection.scalar(select(tokens.c.name).where(own)):
            raise NotFound(f"there is no token named {name[:80]!r}")
        if connection.execute(tokens.update().where(own, tokens.c.revoked.is_(None)).values(revoked=now())).rowcount:
            store.log([Event("token", f"revoked {name}")], connection)


def listed(store: Store) -> list[Token]:
    with store.database.reading() as connection:
        return list(map(_token, connection.execute(select(tokens).order_by(tokens.c.created, tokens.c.name))))


def holder(store: Store, secret: str) -> Token | None:
    """None if the secret is unknown or revoked."""
    with store.database.reading() as connection:
        row = connection.execute(HOLDER, {"digest": _digest(secret)}).first()
    return _token(row) if row else None


def _digest(secret: str) -> str:
    """A secret has 256 random bits, so a slow or salted hash would add nothing."""
    return hashlib.sha256(secret.encode()).hexdigest()


def _token(row: Any) -> Token:
    return Token(row.name, tuple(row.rights.split()), row.per_minute, row.created, row.revoked)
