"""Scoring a protocol, and reporting its error rates."""
