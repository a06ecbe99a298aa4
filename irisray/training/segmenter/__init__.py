"""Training the segmenter: labelled pictures, their disguises, and the losses."""
