"""The model bundle, templates, comparison and thresholds."""
