"""Seeded people whose eyes can be rendered in NIR and VIS, as whole photos or as strips alone."""

from irisray.data.simulator.anatomy import RESERVED_SEED, Anatomy, make_eye
from irisray.data.simulator.camera import SimulatedPhoto, take_photo, take_strip

__all__ = ["RESERVED_SEED", "Anatomy", "SimulatedPhoto", "make_eye", "take_photo", "take_strip"]
