"""From bytes to a strip: decoding, segmentation, unwrapping and quality."""
