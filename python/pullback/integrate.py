"""Integrals."""

__all__: list[str] = []
