"""The two papers' experiments, measured again."""
