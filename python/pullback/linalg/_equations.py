"""Matrix equations."""

__all__: list[str] = []
