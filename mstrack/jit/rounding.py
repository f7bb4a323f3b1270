"""Rounding for compiled loops. numba emits `math.ceil` and `math.floor` as calls, which spill the vector registers."""

from typing import Any

import numpy as np

from mstrack.jit.decorators import inlined


@inlined
def ceil(value: Any) -> int:
    return int(np.ceil(value))


@inlined
def floor(value: Any) -> int:
    return int(np.floor(value))
