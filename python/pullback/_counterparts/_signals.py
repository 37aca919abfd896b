"""Counterparts for transforms, filters and images."""
