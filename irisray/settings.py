"""Frozen dataclasses from plain mappings, such as a model's JSON or a run's TOML."""

import tomllib
from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from typing import Any, TypeVar, get_args

from irisray.errors import SettingsError

Settings = TypeVar("Settings")


def read_toml(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text("utf-8-sig"))
    except ValueError as error:
        raise SettingsError(f"{file} is not UTF-8 TOML: {error}") from None
    except OSError as error:
        raise SettingsError(f"{file} can't be read: {error.strerror}") from None


def updated(settings: Settings, changes: Mapping[str, Any]) -> Settings:
    """A copy with the changes made, at any depth. An unknown key or a value of another type is an error."""
    known = {field.name: field.type for field in fields(settings)}  # type: ignore[arg-type]
    if unknown := sorted(set(changes) - set(known)):
        raise SettingsError(f"unknown setting {unknown[0]!r}: choose from {', '.join(known)}")
    values = {}
    for name, value in changes.items():
        present = getattr(settings, name)
        if ... in get_args(known[name]) and isinstance(value, list | tuple) and value:
            present = present[:1] * len(value)
        values[name] = _like(present, value, name)
    return replace(settings, **values)  # type: ignore[type-var]


def check_ranges(settings: object, **ranges: tuple[float, float]) -> None:
    for name, (low, high) in ranges.items():
        if not low <= getattr(settings, name) <= high:
            raise SettingsError(f"{name} must be from {low} to {high}, not {getattr(settings, name)}")


def check_rate(name: str, rate: float) -> None:
    if not 1e-12 <= rate <= 0.5:
        raise SettingsError(f"{name} must be a fraction from 1e-12 to 0.5, not {rate}")


def _like(present: Any, value: Any, name: str) -> Any:
    if is_dataclass(present) and isinstance(value, Mapping):
        return updated(present, value)
    if isinstance(present, tuple) and isinstance(value, list | tuple) and len(value) == len(present):
        return tuple(_like(old, new, name) for old, new in zip(present, value, strict=True))
    if type(value) is type(present) or (type(value), type(present)) == (int, float):
        return type(present)(value)
    raise SettingsError(f"setting {name!r} must be like {present!r}, not {value!r}")
