"""GALLERY, for the commands that also work through the service."""

from pathlib import Path
from typing import TYPE_CHECKING

from irisray.errors import SettingsError

if TYPE_CHECKING:
    from irisray.interface import AnyGallery


def opened(
    place: str, model: str | None = None, segmenter: str | None = None, gates: Path | None = None
) -> "AnyGallery":
    from irisray.locations import is_service

    if not is_service(place):
        from irisray.gallery import Gallery

        return Gallery(place, model, segmenter=segmenter, gates=gates)
    if model or segmenter or gates:
        raise SettingsError("the service uses its gallery's own model and gates: leave those options out")
    from irisray.client import Client

    return Client(place)
