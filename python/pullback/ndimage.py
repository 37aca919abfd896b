"""Images."""

__all__: list[str] = []
