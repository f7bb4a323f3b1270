"""The opponent color space of tracking and of object masks, and its histogram bins."""

from typing import Any

from numpy import float32 as f32
from numpy import int32 as i32

from mstrack.jit.decorators import inlined

# These define the color bins, which all trackers of a frame share.
CHROMA_KNEE = 17.0  # chroma bins are finest near gray, where most colors are: at black, half of them are below this
KNEE_SLOPE = 0.36  # the knee rises with luma, as a surface's chroma does, so shade moves a color by few bins


@inlined
def unpack_color(packed: int) -> tuple[Any, Any, Any]:
    """Return the three low bytes. Each step is cut back to 32 bits, or a vector would hold half as many."""
    return f32(i32(packed & 255)), f32(i32(i32(packed >> 8) & 255)), f32(i32(i32(packed >> 16) & 255))


@inlined
def compute_luma(blue: Any, green: Any, red: Any) -> Any:
    return f32(29 / 256) * blue + f32(150 / 256) * green + f32(77 / 256) * red


@inlined
def compute_opponent_color(blue: Any, green: Any, red: Any) -> tuple[Any, Any, Any]:
    """Return luma, red − green, and blue − luma."""
    luma = compute_luma(blue, green, red)
    return luma, red - green, blue - luma


@inlined
def quantize_color(luma: Any, red_green: Any, blue_yellow: Any) -> Any:
    """Return a bin with four bits of each. Gray is in the middle of a bin, so that noise does not split it."""
    knee = f32(CHROMA_KNEE) + f32(KNEE_SLOPE) * luma
    a = f32(7.5) + f32(7.49) * red_green / (abs(red_green) + knee)
    b = f32(7.5) + f32(7.49) * blue_yellow / (abs(blue_yellow) + knee)
    return i32(luma * f32(1 / 16)) | i32(a) << 4 | i32(b) << 8
