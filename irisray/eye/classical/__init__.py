"""The Gabor paper's segmenter: Canny edges and Hough transforms."""
