"""The two comparisons as matrix products, for a GPU's tensor cores. On a CPU they serve only to be checked."""

import numpy as np
import torch
from torch import Tensor

from irisray.kernels.elastic import BAND_WEIGHTS, BANDS, OVERLAP_FLOOR, POOLED, SECTORS, SPAN

SHRINK = 2.0**-4  # Keeps the sums of the longest codes within fp16's range, and loses nothing.


def correlation(probes: np.ndarray, codes: np.ndarray, least: int, device: torch.device) -> np.ndarray:
    """As `SlicedCodes.correlation`."""
    shifts, others = _values(probes.reshape(-1, *codes.shape[1:]), device) * SHRINK, _values(codes, device)
    shared = (shifts.abs() @ others.abs().T).float().clamp(min=least * SHRINK)
    return np.asarray(((shifts @ others.T) / shared).view(*probes.shape[:2], -1).amax(dim=1).cpu())


def elastic(probe: np.ndarray, reach: int, codes: np.ndarray, device: torch.device) -> np.ndarray:
    """The sectors' scores that `elastic.compare` gives."""
    width = 2 * reach + SPAN
    shifts, others = _values(probe.transpose(2, 0, 1)[: SPAN * width], device), _values(codes, device)
    weights = torch.tensor(BAND_WEIGHTS, dtype=torch.float32, device=device)
    shown = shifts.abs().float().mean(dim=0).view(BANDS, -1) * weights[:, None].square()
    overlap = others.abs().float() @ shown.flatten()
    patches = (one.view(len(one), BANDS * SECTORS, -1).transpose(0, 1) for one in (others, shifts))
    sums = (next(patches) @ next(patches).mT).unflatten(0, (BANDS, SECTORS)).float() * weights[:, None, None, None]
    pooled = 2 * sums + sums.roll(1, dims=1) + sums.roll(-1, dims=1)
    pooled[1:] += sums[:-1]
    pooled[:-1] += sums[1:]
    nearby = pooled.unflatten(3, (SPAN, width)).amax(dim=3).unfold(3, SPAN, 1).amax(dim=4)
    sectors = nearby.sum(dim=0).transpose(0, 1) / POOLED
    best = sectors.sum(dim=1, keepdim=True).argmax(dim=2, keepdim=True)
    scores = sectors.take_along_dim(best, dim=2)[..., 0] - sectors.mean(dim=2)
    return np.asarray((scores / (overlap[:, None] + OVERLAP_FLOOR).sqrt()).cpu())


def _values(codes: np.ndarray, device: torch.device) -> Tensor:
    """From (codes, 2, words) to -1, 0 or 1 for each bit. They cross to the device still packed."""
    packed = torch.from_numpy(np.array(codes, order="C").view(np.uint8)).to(device)
    bits = (packed[..., None] >> torch.arange(8, dtype=torch.uint8, device=device) & 1).flatten(2)
    signs, mask = bits.to(torch.float16 if device.type == "cuda" else torch.float32).unbind(1)
    return (2 * signs - 1) * mask
