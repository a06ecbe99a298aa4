"""An open gallery: its store, its snapshots, and the model that one caller reads and scores with."""

import getpass
import os
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from dataclasses import replace

from irisray.errors import ModelError
from irisray.gallery.cache import Snapshots
from irisray.gallery.database import Database
from irisray.gallery.store import Store, Superseded
from irisray.gallery.workers import Answer, Workers
from irisray.matching.model import GatesLike, Model, load_model


class Session:
    """`wanted` is the model that the caller named. With `create`, a gallery that isn't there is made with it."""

    def __init__(
        self, database: Database, wanted: Model | None, gates: GatesLike, actor: str | None, create: bool
    ) -> None:
        self.store = Store(database, actor or _user(), load_model(wanted, gates=gates) if create else None)
        self.snapshots, self._wanted, self._gates = Snapshots(self.store), wanted, gates
        self._latest: tuple[Model, Model] | None = None
        self.workers = Workers()

    def acting(self, actor: str, workers: Workers) -> "Session":
        """The same gallery, for another caller."""
        other = copy(self)
        other.store, other.workers = copy(self.store), workers
        other.store.actor = actor
        return other

    def with_model(self, work: Callable[[Model], Answer]) -> Answer:
        """It is done again if an upgrade ends meanwhile."""
        while True:
            with suppress(Superseded):
                return work(self.model()[1])

    def model(self) -> tuple[int, Model]:
        """With the generation of the templates that it makes."""
        generation, own = self.snapshots.model()
        return generation, self.model_for(own)

    def model_for(self, own: Model) -> Model:
        """The gallery's own, or a named one with the same templates, which may have another fusion."""
        wanted, latest = self._wanted, self._latest
        if not latest or latest[0] is not own:
            if wanted and wanted.fingerprint != own.fingerprint:
                raise ModelError(
                    f"{self.store.database.name} was enrolled with model {own.fingerprint}, whose templates can't be "
                    f"compared with those of {wanted.fingerprint}: leave out the model, or upgrade the gallery to it"
                )
            self._latest = latest = own, (replace(wanted, gates=own.gates) if wanted else own).with_gates(self._gates)
        return latest[1]


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return f"user {os.getuid()}"
