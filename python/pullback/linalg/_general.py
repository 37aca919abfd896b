"""Eigenvalues and functions of general matrices."""

__all__: list[str] = []
