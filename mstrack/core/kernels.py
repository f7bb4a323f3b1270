"""The three kernels G. Each is a profile g of r² = |u|², where u = (xᵢ − x) / h.

| G            | profile g    | shadow k, with −k′ = g | the step climbs a density that is |
|--------------|--------------|------------------------|-----------------------------------|
| uniform      | 1 for r² ≤ 1 | 1 − r²                 | Epanechnikov                      |
| epanechnikov | 1 − r²       | (1 − r²)² / 2          | biweight                          |
| gaussian     | exp(−r² / 2) | 2 exp(−r² / 2)         | Gaussian                          |
"""

import math
from typing import Any, Literal, get_args

from mstrack.jit.decorators import inlined

type KernelName = Literal["uniform", "epanechnikov", "gaussian"]

KERNEL_NAMES: tuple[str, ...] = get_args(KernelName.__value__)
UNIFORM, EPANECHNIKOV, GAUSSIAN = range(3)
GAUSSIAN_SUPPORT_RADIUS = 3.0  # in bandwidths. The optimized loops truncate here, where g is 0.011.


def get_kernel_code(name: str) -> int:
    """Return the integer that identifies the kernel `name` in compiled code."""
    if name not in KERNEL_NAMES:
        raise ValueError(f"unknown kernel {name!r}: choose {', '.join(KERNEL_NAMES)}")
    return KERNEL_NAMES.index(name)


@inlined
def evaluate_profile(kernel: int, r2: Any) -> Any:
    """Return g(r²), for a scalar or a SIMD vector `r2`."""
    if kernel == UNIFORM:
        return (r2 <= 1.0) * 1.0
    if kernel == EPANECHNIKOV:
        return max(1.0 - r2, 0.0)
    return math.exp(-0.5 * r2)


@inlined
def evaluate_shadow(kernel: int, r2: Any) -> Any:
    """Return k(r²), the profile of the density whose gradient the step with G follows."""
    if kernel == GAUSSIAN:
        return 2.0 * evaluate_profile(GAUSSIAN, r2)
    parabola = evaluate_profile(EPANECHNIKOV, r2)
    return parabola if kernel == UNIFORM else 0.5 * parabola * parabola


@inlined
def get_support_radius(kernel: int) -> float:
    """Return the |u| beyond which the optimized loops truncate G to 0."""
    return GAUSSIAN_SUPPORT_RADIUS if kernel == GAUSSIAN else 1.0


def compute_normalizer(kernel: int, dimensions: int, *, of_shadow: bool = False) -> float:
    """Return the c for which c · g(|u|²), or with `of_shadow` c · k(|u|²), integrates to 1."""
    if kernel == GAUSSIAN:
        return math.pow(2 * math.pi, -dimensions / 2) / (2 if of_shadow else 1)
    # Every other profile and shadow is (1 − r²)ᵖ / p!, whose integral over the unit ball is π^(d/2) / Γ(d/2 + p + 1).
    power = (kernel == EPANECHNIKOV) + of_shadow
    return math.exp(math.lgamma(dimensions / 2 + power + 1) - dimensions / 2 * math.log(math.pi))
