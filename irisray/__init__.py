"""Identify a visible-light photo of an eye in a gallery of near-infrared enrolments."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from irisray.errors import IrisrayError

if TYPE_CHECKING:
    from irisray.api import evaluate, inspect, read_eye, score, simulate, verify
    from irisray.client import Client
    from irisray.gallery import Gallery

# torch and FAISS each bring a pool of threads. Left to spin while idle, they take the cores from the next step.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

__all__ = ["Client", "Gallery", "IrisrayError", "evaluate", "inspect", "read_eye", "score", "simulate", "verify"]


def __getattr__(name: str) -> Any:
    """Names load on first use, so that the maths imports on a machine without SQLAlchemy, FAISS or Ray."""
    if name not in __all__:
        raise AttributeError(f"module 'irisray' has no attribute {name!r}")
    return getattr(
        import_module({"Client": "irisray.client", "Gallery": "irisray.gallery"}.get(name, "irisray.api")), name
    )
