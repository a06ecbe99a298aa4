"""The store of enrolments, its index, and search."""

from irisray.gallery.gallery import Gallery

__all__ = ["Gallery"]
