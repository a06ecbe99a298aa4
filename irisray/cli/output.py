"""Results go to standard output, and progress and complaints to standard error."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn, TypeVar

import typer

Item = TypeVar("Item")


def say(text: str) -> None:
    print(_printable(text), flush=True)


def complain(text: str) -> None:
    print(_printable(text), file=sys.stderr, flush=True)


def emit(result: dict[str, Any]) -> None:
    print(json.dumps(result), flush=True)


@contextmanager
def bar(total: int | None, title: str) -> Iterator[Callable[[float], None]]:
    """A progress bar, if standard error is a terminal. Yields the call that sets how much is done."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    # On a terminal, results are printed above the bar. In a pipe they must stay on standard output.
    options: dict[str, Any] = {"redirect_stdout": sys.stdout.isatty(), "disable": not sys.stderr.isatty()}
    with Progress(*columns, console=Console(stderr=True, soft_wrap=True), transient=True, **options) as display:
        task = display.add_task(title, total=total)
        yield lambda done: display.update(task, completed=done)


def progress(items: Iterable[Item], total: int | None, title: str = "Working") -> Iterator[Item]:
    """Pass items through, under a bar."""
    with bar(total, title) as reach:
        for done, item in enumerate(items, 1):
            yield item
            reach(done)


def finish(unusable: int, total: int) -> NoReturn:
    """Exit with the status that a batch has earned."""
    raise typer.Exit(0 if not unusable else 1 if unusable < total else 2)


def finish_job(unusable: int, total: int) -> NoReturn:
    """Ray takes any other status than 0 for a failed job, so there some unusable inputs don't count."""
    from irisray.cluster.local import in_job

    finish(0 if in_job() and unusable < total else unusable, total)


def _printable(text: str) -> str:
    """Names come from users' files. They must not steer the terminal, or fail where it lacks their letters."""
    plain = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
    encoding = sys.stdout.encoding or "utf-8"
    return plain.encode(encoding, "backslashreplace").decode(encoding)
