"""Complex numbers."""

__all__: list[str] = []
