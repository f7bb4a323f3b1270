"""An image of the background around an object, which keeps what the object has moved over."""

import numpy as np
from numpy import float32 as f32
from numpy import int32 as i32

from mstrack.core.arrays import Array
from mstrack.core.color import unpack_color
from mstrack.jit.decorators import compiled, inner

DECAY, INERTIA = 0.95, 0.5


@compiled
def update_background(background: Array, colors: Array, probability: Array, visibility: Array) -> None:
    """Blend the (H, W, 4) `colors` into `background`, in place, where their foreground `probability` is low.

    The last channel of `background` is how well each sample is known. That is multiplied by DECAY in each frame,
    and by INERTIA when it is weighed against a new color. It is 0 on the border, so that it is not extrapolated.
    """
    known, new = background.reshape(-1).view(i32), colors.reshape(-1).view(i32)
    foreground, is_visible = probability.reshape(-1), visibility.reshape(-1)
    for k in range(len(known)):
        a, b, weight = unpack_color(known[k]), unpack_color(new[k]), (f32(1) - foreground[k]) ** 2 * is_visible[k]
        certainty = f32(i32(i32(known[k] >> 24) & 255)) * f32(1 / 255)
        rate = weight / (weight + f32(INERTIA) * certainty * (f32(1) - weight) + f32(1e-4))
        known[k] = (
            i32(a[0] + rate * (b[0] - a[0]) + f32(0.5))
            | i32(a[1] + rate * (b[1] - a[1]) + f32(0.5)) << 8
            | i32(a[2] + rate * (b[2] - a[2]) + f32(0.5)) << 16
            | i32(f32(255) * max(f32(DECAY) * certainty, weight)) << 24
        )
    _clear_border(background)


@compiled
def attach_probability(colors: Array, probability: Array) -> Array:
    """Return a copy of the (H, W, 4) `colors` with `probability` in the last channel, and 0 on its border."""
    image = np.empty_like(colors)
    source, values, result = colors.reshape(-1).view(i32), probability.reshape(-1), image.reshape(-1).view(i32)
    for k in range(len(result)):
        result[k] = source[k] | i32(f32(255) * values[k] + f32(0.5)) << 24
    _clear_border(image)
    return image


@inner
def _clear_border(image: Array) -> None:
    for i in range(image.shape[0]):
        image[i, 0, 3] = image[i, -1, 3] = 0
    for j in range(image.shape[1]):
        image[0, j, 3] = image[-1, j, 3] = 0
