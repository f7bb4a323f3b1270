"""The type of a progress callback."""

from collections.abc import Callable

type Progress = Callable[[float], None]
"""Called with the amount of work done since its previous call. Each function that takes one states the unit."""
