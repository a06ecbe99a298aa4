"""The Muon optimiser for convolutions. torch's own takes only matrices, and works in bf16, which many CPUs lack."""

from collections.abc import Iterable

import torch
from torch import Tensor

NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
MOMENTUM = 0.9
WEIGHT_DECAY = 0.02


class Muon(torch.optim.Optimizer):
    """Momentum whose singular values are all made about equal, so that rare directions are learned as fast."""

    def __init__(self, filters: Iterable[Tensor], lr: float) -> None:
        super().__init__(filters, {"lr": lr})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for weight in group["params"]:
            gradient = weight.grad.flatten(1)
            momentum = self.state[weight].setdefault("momentum", torch.zeros_like(gradient))
            update = orthogonalised(gradient.lerp(momentum.lerp_(gradient, 1 - MOMENTUM), MOMENTUM))
            weight.mul_(1 - WEIGHT_DECAY * group["lr"]).sub_(update.view(weight.shape), alpha=group["lr"])


def orthogonalised(matrix: Tensor) -> Tensor:
    """Roughly the nearest matrix with orthonormal rows."""
    matrix = matrix / (matrix.norm() + 1e-12)
    linear, cubic, quintic = NEWTON_SCHULZ
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix
