"""How the service is spread and what it puts up with. None of it changes an answer."""

from dataclasses import dataclass

from irisray import defaults
from irisray.parallel import cores
from irisray.settings import check_ranges

AUTOMATIC = -1.0


@dataclass(frozen=True)
class ServiceSettings:
    shards: int = 1
    replicas: int = 1  # Of each shard.
    encoders: int = max(1, cores() // 2)  # At most. One always runs.
    queue: int = defaults.QUEUE  # Requests that are worked on or wait. One more is turned away.
    timeout: float = defaults.TIMEOUT  # Seconds that an encoder or a shard has for one call, waiting included.
    behind_tls_proxy: bool = False
    cpus: float = 1.0  # That Ray sets aside for each encoder and each replica.
    gpus: float = AUTOMATIC  # Likewise. By default they share those that the cluster has at the start.

    def __post_init__(self) -> None:
        many = (1, 1000)
        check_ranges(self, shards=many, replicas=many, encoders=many, queue=many, timeout=(0.1, 86_400))
        check_ranges(self, cpus=(0, 1000), gpus=(AUTOMATIC, 1))

    @property
    def processes(self) -> int:
        return self.shards * self.replicas + self.encoders

    def gpus_each(self, cards: float) -> float:
        """A share can't span two cards. Ray counts in ten-thousandths."""
        if self.gpus >= 0:
            return self.gpus
        return 10_000 // -(-self.processes // cards) / 10_000 if cards else 0
