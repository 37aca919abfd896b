"""Interpolators."""

__all__: list[str] = []
