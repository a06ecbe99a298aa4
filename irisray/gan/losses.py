"""The coupling and adversarial losses."""

from torch import Tensor, nn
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


def adversarial_losses(discriminator: nn.Module, made: Tensor, real: Tensor) -> tuple[Tensor, Tensor]:
    """The generator's and the discriminator's sides of equation 4, from one pass over each kind of picture.

    The generator maximises log D, which unlike log(1 - D) has a gradient while its pictures are still poor.
    """
    on_made, on_real = discriminator(made).float(), discriminator(real).float()
    judged = functional.softplus(on_made).mean() + functional.softplus(-on_real).mean()
    return functional.softplus(-on_made).mean(), judged
