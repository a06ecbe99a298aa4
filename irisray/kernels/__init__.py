"""Comparing arrays fast."""
