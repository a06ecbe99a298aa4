"""Work on many images at once. Decoding, OpenCV and the kernels release the GIL, so threads are enough."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def cores() -> int:
    """How many this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def batches(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    rest = iter(items)
    while batch := list(islice(rest, size)):
        yield batch


def shared_out(work: Callable[[slice], Result], size: int, threads: int, least: int = 1) -> list[Result]:
    """`work` on even shares of a range, each of at least `least`. This thread takes the first.

    Plain threads, unlike Numba's own pool, are safe under concurrent callers.
    """
    parts = max(1, min(threads, size // least))
    first, *others = (slice(size * part // parts, size * (part + 1) // parts) for part in range(parts))
    later = _helpers().map(work, others)
    return [work(first), *later]


@cache
def _helpers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(cores())


os.register_at_fork(after_in_child=_helpers.cache_clear)


def in_order(work: Callable[[Item], Result], items: Iterable[Item], threads: int = 0) -> Iterator[Result]:
    """`map` on every core, or on more threads. It runs only a little ahead of its reader, so memory stays flat."""
    if isinstance(items, Sized) and len(items) == 1:
        yield from map(work, items)  # A new thread would have to warm each library up again.
        return
    with ThreadPoolExecutor(threads := max(threads, cores())) as pool:
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
