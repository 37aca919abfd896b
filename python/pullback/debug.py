"""Printing from traced code."""

__all__: list[str] = []
