"""A connection to SQLite in a folder, or to PostgreSQL at a URL. All that differs between the two is here."""

import hashlib
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sql

from irisray.errors import GalleryError
from irisray.gallery import schema
from irisray.locations import cache_home, is_service

FILE = "gallery.sqlite"
PRAGMAS = ("page_size=16384", "synchronous=FULL", "secure_delete=ON", "foreign_keys=ON", "cache_size=-65536")
WAIT_SECONDS = 60
Place = str | os.PathLike[str]
_ALONE = threading.Lock()  # Alembic's state and a file's locks both belong to the whole process.


def is_url(place: Place) -> bool:
    return "://" in os.fspath(place)


class Database:
    """`name` has no password, so it can be shown. Caches go in `cache`."""

    def __init__(self, place: Place) -> None:
        self.folder = None if is_url(place) else Path(place)
        if self.folder is None:
            url = _postgresql(os.fspath(place))
            self.name = sql.URL.create(
                "postgresql", url.username, None, url.host, url.port, url.database
            ).render_as_string()
            where = repr((self.name, sorted(item for item in url.query.items() if item[0] != "password")))
            self.cache = cache_home() / "galleries" / hashlib.sha256(where.encode()).hexdigest()[:32]
            self._engine = sql.create_engine(url, hide_parameters=True, pool_pre_ping=True, max_overflow=-1)
        else:
            self.name, self.cache = str(self.folder), self.folder.absolute() / "index"
            url = sql.URL.create("sqlite", database=str((self.folder / FILE).resolve()))
            arguments = {"timeout": WAIT_SECONDS, "isolation_level": None}
            self._engine = sql.create_engine(url, connect_args=arguments, hide_parameters=True, max_overflow=-1)
            sql.event.listen(self._engine, "connect", _configure)

    def close(self) -> None:
        self._engine.dispose()

    def exists(self) -> bool:
        """Whether there is a gallery. One of an earlier format is migrated, and anything else is refused."""
        if self.folder and not (self.folder / FILE).is_file():
            return False
        with self.reading() as connection:
            revision = self._revision(connection)
        if revision not in (None, schema.REVISION):
            with self.writing() as connection:
                self._migrate(connection)
        return revision is not None

    def create(self, fill: Callable[[sql.Connection], None]) -> bool:
        """Make and fill the tables, all or nothing. Returns False if there already is a gallery."""
        if self.folder:
            try:
                self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                # Closing any handle of an open database would drop its locks, so one that exists isn't touched.
                with _ALONE:
                    (self.folder / FILE).touch(0o600, exist_ok=False)  # SQLite gives its journal the same mode.
            except OSError as error:
                if not (self.folder / FILE).is_file():
                    raise GalleryError(f"can't create a gallery in {self.name}: {error.strerror}") from None
            self._retry("PRAGMA journal_mode=WAL", "wal")
        with self.writing() as connection:
            if not self.folder:
                connection.execute(sql.select(sql.func.pg_advisory_xact_lock(0x1215)))
            if self._revision(connection):
                return False
            self._migrate(connection)
            fill(connection)
        return True

    @contextmanager
    def reading(self) -> Iterator[sql.Connection]:
        """One consistent view."""
        with self._connection() as connection:
            connection.exec_driver_sql("BEGIN" if self.folder else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sql.Connection]:
        """When the block has ended well, its changes are on disk."""
        with self._connection() as connection:
            connection.exec_driver_sql(
                "BEGIN IMMEDIATE" if self.folder else "SET TRANSACTION ISOLATION LEVEL READ COMMITTED"
            )
            yield connection
            connection.commit()

    def scrub(self) -> bool:
        """Empty SQLite's journal, which still holds deleted rows. Returns False if a long read is in the way."""
        return not self.folder or self._retry("PRAGMA wal_checkpoint(TRUNCATE)", 0)

    def faults(self) -> list[str]:
        """What SQLite finds wrong with its own file."""
        with self.reading() as connection:
            lines = connection.exec_driver_sql("PRAGMA integrity_check").scalars() if self.folder else ()
            return [line for line in lines if line != "ok"]

    def _retry(self, pragma: str, wanted: object) -> bool:
        """These two either don't wait for their lock, or hold writers up while they do."""
        deadline = time.monotonic() + WAIT_SECONDS
        with self._connection() as connection:
            connection.exec_driver_sql("PRAGMA busy_timeout=100")
            try:
                while time.monotonic() < deadline:
                    try:
                        if connection.exec_driver_sql(pragma).scalar() == wanted:
                            return True
                    except sql.exc.OperationalError as error:
                        if "locked" not in str(error.orig):
                            raise
                    time.sleep(0.1)
            finally:
                connection.exec_driver_sql(f"PRAGMA busy_timeout={1000 * WAIT_SECONDS}")
        return False

    @contextmanager
    def _connection(self) -> Iterator[sql.Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except sql.exc.DBAPIError as error:
            cause = str(error.orig).strip().partition("\n")[0]  # Later lines may quote a row.
            raise GalleryError(f"the gallery at {self.name} can't be used: {cause}") from None

    def _revision(self, connection: sql.Connection) -> str | None:
        tables = set(sql.inspect(connection).get_table_names())
        if tables and not tables >= {"alembic_version", "state", "entries"}:
            raise GalleryError(f"{self.name} holds other tables than a gallery's")
        return str(connection.scalar(sql.text("SELECT version_num FROM alembic_version"))) if tables else None

    def _migrate(self, connection: sql.Connection) -> None:
        from alembic import command, config, util

        settings = config.Config(attributes={"connection": connection})
        settings.set_main_option("script_location", "irisray.gallery:migrations")
        try:
            with _ALONE:
                command.upgrade(settings, schema.REVISION)
        except util.CommandError:
            raise GalleryError(
                f"{self.name} has format {self._revision(connection)}, and this irisray reads up to "
                f"{schema.REVISION}: upgrade irisray"
            ) from None


def _postgresql(text: str) -> sql.URL:
    if is_service(text):
        raise GalleryError("this can't be done through the service: give the gallery's folder or its database's URL")
    try:
        url = sql.make_url(text)
    except (sql.exc.ArgumentError, ValueError):
        url = None
    # An @ in a password would leave the rest of it in the host's name, which messages show.
    if not url or url.get_backend_name() not in ("postgres", "postgresql") or "@" in (url.host or ""):
        raise GalleryError("a gallery is a folder, or a URL like postgresql://user@host/database, percent-encoded")
    return url.set(drivername="postgresql+psycopg", query={"connect_timeout": "10", **url.query})


def _configure(connection: Any, _record: Any) -> None:
    for pragma in PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")
