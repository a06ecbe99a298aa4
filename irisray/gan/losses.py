"""The cpGAN's coupling and adversarial losses."""

import torch
from torch import Tensor
from torch.nn import functional


def coupling_loss(cosines: Tensor, same_eye: Tensor, margin: float, impostor_weight: float) -> Tensor:
    """The GAN paper's contrastive loss (equation 5) on unit vectors, averaged over each kind of pair.

    `cosines` is (VIS, NIR, turns). Mates are pulled together at their best turn, and others pushed apart at all.
    """
    genuine = (2 - 2 * cosines[same_eye].amax(dim=1)).mean()
    # Two encoders could clear the margin by pointing all VIS away from all NIR. That shift earns them nothing.
    others = cosines[~same_eye] - cosines[~same_eye].mean().clamp(max=0)
    impostor = functional.relu(margin - (2 - 2 * others).clamp(min=1e-6).sqrt()).square().mean()
    return (genuine + impostor_weight * impostor) / 2


def adversarial_loss(logits: Tensor, real: bool) -> Tensor:
    """How far a discriminator's patches are from all saying `real`."""
    return functional.binary_cross_entropy_with_logits(logits, torch.full_like(logits, float(real)))
