"""Validation of the options of the effects."""

import math
import re
from numbers import Real
from typing import Literal

lazy from PIL import ImageColor

from mstrack.ui.drawing import Color

type EffectName = Literal["boxes", "blur", "crop", "cutout"]

OPTION_NAMES = {
    "boxes": ("captions", "masks"),
    "blur": ("margin", "keep_untracked"),
    "crop": ("aspect", "zoom"),
    "cutout": ("background",),
}
MAX_ASPECT, MAX_ZOOM, MAX_MARGIN = 10, 100, 10


def check_option_names(effect: str, **options: object) -> None:
    """Raise ValueError for an unknown `effect`, or if one of `options` is given but belongs to another effect."""
    if effect not in OPTION_NAMES:
        raise ValueError(f"unknown effect {effect!r}: choose from {', '.join(OPTION_NAMES)}")
    for owner, names in OPTION_NAMES.items():
        for name in names:
            if owner != effect and options[name] is not None and options[name] is not False:
                raise ValueError(f"{name} is an option of the effect {owner}, not of {effect}: leave it out")


def check_range(value: object, name: str, minimum: float, maximum: float) -> None:
    if value is not None and not (isinstance(value, Real) and minimum <= float(value) <= maximum):
        raise ValueError(f"{name} must be a number from {minimum:g} to {maximum:g}, got {value!r}")


def parse_aspect(aspect: str | float) -> float:
    """Return width over height, from that number or from text such as "9:16", "4/5", "1080x1920" or "2.39"."""
    try:
        width, *heights = map(float, re.split(r"[:/x×]", str(aspect).lower().replace(",", "."), maxsplit=1))
        ratio = width / math.prod(heights)
    except ValueError, ZeroDivisionError:
        ratio = math.nan
    if not 1 / MAX_ASPECT <= ratio <= MAX_ASPECT:
        raise ValueError(
            f"aspect must be width:height, such as 9:16, from 1:{MAX_ASPECT} to {MAX_ASPECT}:1, got {aspect!r}"
        )
    return ratio


def parse_color(text: str) -> Color:
    """Return the BGR value of an opaque CSS color. The # of a hexadecimal one may be left out, as shells drop it."""
    try:
        red, green, blue = ImageColor.getrgb(re.sub(r"^(?=[\da-fA-F]{6}$)", "#", str(text).strip()))  # type: ignore[misc]
        if max(red, green, blue) <= 255:
            return blue, green, red
    except ValueError:
        pass
    raise ValueError(f"background must be an opaque color such as white, 00b140 or rgb(0,177,64), got {text!r}")
