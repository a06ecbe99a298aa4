"""The default segmenter: one network finds irises, and another traces each of them."""
