"""The object in a box or at a point of an image file or a video frame, with its output files."""

import json
from os import PathLike
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import ArrayLike

from mstrack.core.arrays import Image
from mstrack.core.intensity import estimate_range
from mstrack.core.masks import CroppedMask
from mstrack.core.polygons import compute_outlines, compute_polygons
from mstrack.io.atomic import write_atomically
from mstrack.io.images import OUTPUT_IMAGE_SUFFIXES, StoredImage, read_stored_image, write_image
from mstrack.io.paths import Paths, as_paths, check_outputs
from mstrack.pipelines.image_inputs import convert_to_color
from mstrack.segmentation.foreground.selection import find_object_mask
from mstrack.ui.drawing import draw_polyline, get_line_thickness
from mstrack.ui.regions import BOUNDARY_COLOR, convert_for_display
lazy from mstrack.video.sources import open_video

_OUTPUT_SUFFIXES = {
    "out": (".png", ".json", ".npy"),
    "mask": (".png", ".tif", ".tiff", ".bmp", ".npy"),
    "outline": OUTPUT_IMAGE_SUFFIXES,
}


def extract_object(
    source: str | PathLike[str],
    box: ArrayLike | None = None,
    out: Paths = (),
    *,
    point: ArrayLike | None = None,
    mask: Paths = (),
    outline: Paths = (),
    frame: int | str | None = None,
) -> CroppedMask:
    """Write the object in `box` (x, y, w, h) or at `point` (x, y) of an image or a video's `frame`. Return its mask.

    Parameters
    ----------
    out : paths
        The image, transparent outside the object (.png); or its polygons (.json); or its bool mask (.npy).
    mask, outline : paths
        An image that is 255 on the object and 0 elsewhere; the image with the object's outline drawn.
    """
    source, paths_by_kind = Path(source), {"out": out, "mask": mask, "outline": outline}
    outputs = [(kind, path) for kind, paths in paths_by_kind.items() for path in as_paths(paths)]
    for kind, path in outputs:
        check_outputs([path], _OUTPUT_SUFFIXES[kind], ())
    if frame is None and source.is_dir():
        raise ValueError(f"{source} is a directory: a box or a point belongs to one image, so give its file or a frame")
    video = None if frame is None else open_video(source)
    check_outputs([path for _, path in outputs], None, video.files() if video else [source])
    image = video.frame(video.index_of(frame or 0)).image if video else convert_to_color(read_stored_image(source))
    object_mask, size = find_object_mask(image, box, point=point), (image.shape[1], image.shape[0])
    with write_atomically(path for _, path in outputs) as staged_files:
        for (kind, _), path in zip(outputs, (staged.path for staged in staged_files), strict=True):
            if path.suffix.lower() == ".json":
                _write_polygons(path, object_mask, size)
            elif path.suffix.lower() == ".npy":
                with path.open("wb") as file:
                    np.save(file, object_mask.to_array(size))
            elif kind == "mask":
                write_image(path, object_mask.to_array(size) * np.uint8(255))
            else:
                write_image(path, (_cut_out_object if kind == "out" else _draw_outline)(image, object_mask))
    return object_mask


def _write_polygons(path: Path, mask: CroppedMask, size: tuple[int, int]) -> None:
    polygons = [polygon.tolist() for polygon in compute_polygons(mask)]
    content = {"width": size[0], "height": size[1], "box": mask.box, "polygons": polygons}
    path.write_text(json.dumps(content) + "\n", encoding="utf-8")


def _cut_out_object(image: Image, mask: CroppedMask) -> Image:
    """Return `image` as BGRA. Outside `mask` all channels are 0, so that the background cannot be recovered."""
    pixels = np.atleast_3d(image[mask.slices])
    if pixels.shape[2] < 4 or not image[..., 3].any():  # an alpha of 0 everywhere is padding, not transparency
        pixels = cv2.cvtColor(pixels[..., :3], cv2.COLOR_GRAY2BGRA if pixels.shape[2] == 1 else cv2.COLOR_BGR2BGRA)
    result = np.zeros((*image.shape[:2], 4), image.dtype)
    result[mask.slices] = pixels * mask.pixels[..., None]
    return result


def _draw_outline(image: Image, mask: CroppedMask) -> Image:
    scaled = image if image.dtype == np.uint8 else estimate_range([image]).convert_to_uint8(image)
    canvas = convert_for_display(StoredImage(image), scaled)
    for outline in compute_outlines(mask):
        draw_polyline(canvas, outline, BOUNDARY_COLOR, get_line_thickness(canvas), closed=True)
    return canvas
