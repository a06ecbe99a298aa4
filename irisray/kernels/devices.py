"""Which work goes to a GPU."""

from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import torch

WORTH_A_GPU = 4096  # Codes. Fewer would take longer to send than to compare.


@cache
def accelerator() -> "torch.device | None":
    import torch

    return torch.device("cuda") if torch.cuda.is_available() else None


def free_memory(card: int) -> int:
    """In bytes. A card that torch can't see counts as full, since nothing then says how much it has."""
    import torch

    return torch.cuda.mem_get_info(card)[0] if card < torch.cuda.device_count() else 0


def accelerator_for(codes: int) -> "torch.device | None":
    return accelerator() if codes >= WORTH_A_GPU else None
