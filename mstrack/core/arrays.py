"""Type aliases for the arrays that pass between modules."""

from typing import Any

from numpy.typing import NDArray

type Array = NDArray[Any]
type Image = NDArray[Any]  # (H, W) or (H, W, channels), as OpenCV gives it
