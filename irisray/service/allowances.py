"""Each token's rate limit."""

import time
from collections.abc import Callable

from irisray.results import Token


class Allowances:
    """A token may spend a minute's worth at once, and earns it back evenly. Only the event loop calls this."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._full_at: dict[str, float] = {}

    def take(self, token: Token) -> float:
        """0 if one more request is allowed, and otherwise the seconds until it is."""
        now = self._clock()
        wait = self._full_at.get(token.name, now) - now - 60 * (1 - 1 / token.per_minute)
        if wait > 1e-6:
            return wait
        self.charge(token, 1)
        return 0

    def charge(self, token: Token, count: int) -> None:
        """Even into debt, as for a request that turns out to hold several images."""
        self._full_at[token.name] = max(self._full_at.get(token.name, 0), self._clock()) + 60 * count / token.per_minute
