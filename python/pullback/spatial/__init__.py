"""Distances."""

__all__: list[str] = []
