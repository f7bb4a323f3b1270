"""The public `segment`, `smooth` and `segment_object`, which take the path of an image as well as an array."""

import functools
import inspect
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any, Concatenate, Protocol

from mstrack.core.arrays import Image
from mstrack.io.images import StoredImage, read_stored_image
from mstrack.segmentation import segmenter, smoothing
from mstrack.segmentation.foreground import selection
lazy from mstrack.ui.regions import convert_for_display

type ImageSource = Image | str | PathLike[str]


class _ImageFunction[**P, Result](Protocol):
    def __call__(self, image: ImageSource, *args: P.args, **kwargs: P.kwargs) -> Result: ...


def convert_to_color(stored: StoredImage) -> Image:
    """Return a gray, BGR or BGRA image as it is, and spectral bands as they are displayed."""
    return convert_for_display(stored, stored.image) if stored.spectral else stored.image


def _accept_path[**P, Result](
    function: Callable[Concatenate[Image, P], Result], *, takes_bands: bool
) -> _ImageFunction[P, Result]:
    """Let the `image` of `function` be a path. If it `takes_bands`, a file sets `spectral` and `nodata`."""

    @functools.wraps(function)
    def call_with_image(image: ImageSource, *args: Any, **kwargs: Any) -> Result:
        if isinstance(image, str | PathLike):
            stored = read_stored_image(Path(image))
            image = stored.image if takes_bands else convert_to_color(stored)
            kwargs = {"spectral": stored.spectral, "nodata": stored.nodata} | kwargs if takes_bands else kwargs
        return function(image, *args, **kwargs)

    summary, _, details = (inspect.getdoc(function) or "").partition("\n")
    call_with_image.__doc__ = f"{summary}\n\n`image` is an array, or the path of an image file.\n{details}"
    call_with_image.__module__ = __name__  # pickle finds a function by its module and name
    return call_with_image


segment = _accept_path(segmenter.segment, takes_bands=True)
smooth = _accept_path(smoothing.smooth, takes_bands=True)
segment_object = _accept_path(selection.segment_object, takes_bands=False)
