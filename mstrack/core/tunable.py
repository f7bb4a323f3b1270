"""Parameters that declare the range in which tuning may search."""

from dataclasses import field


def tunable[T: (int, float)](default: T, low: T, high: T, unit: str = "") -> T:
    """Declare a field that tuning may set from `low` to `high`. With no `unit`, it is a pure number."""
    return field(default=default, metadata={"low": low, "high": high, "unit": unit})
