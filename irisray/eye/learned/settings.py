"""The learned segmenter's sizes, apart from its networks so that reading a model doesn't import torch."""

LOCATOR_CELL = 4  # Pixels of a thumbnail to a cell of the locator's answer.
LOCATOR_RADII = (4.5, 64.0)  # Of the irises that it finds, in a thumbnail's pixels.
TYPICAL_RADIUS = 16.0
CLOSE_UP = 128  # The side of what the tracer sees, in pixels. It answers at half that size.
GRAIN = 32  # The networks take sides that are multiples of this.
PLANES = ("pupil", "iris", "lids", "lashes", "reflections")  # The first two go on behind whatever hides them.
EDGE_WIDTH = 0.025  # In iris radii: their logits change by one over this distance.
