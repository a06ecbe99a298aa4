"""The bearer token that callers must show."""

import os
import re
import secrets
from pathlib import Path

from irisray.errors import ServiceError
from irisray.locations import write

VARIABLE = "IRISRAY_TOKEN"
FILE = "token"


def service_token(gallery: Path) -> tuple[str, str]:
    """The token and where it is kept: the environment, or else a private file in the gallery, made on first use."""
    token, origin = os.environ.get(VARIABLE, "").strip(), f"${VARIABLE}"
    if not token:
        file = gallery / FILE
        if not file.exists():
            write(file, f"{secrets.token_urlsafe(32)}\n".encode())
        token, origin = file.read_text(errors="replace").strip(), str(file)
    if not re.fullmatch(r"[!-~]+", token):
        raise ServiceError(f"the token in {origin} must be printable ASCII without spaces")
    return token, origin
