"""Features from Gabor filters."""
