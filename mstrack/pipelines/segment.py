"""Segmentation of an image file, a directory of images or a video frame, with its output files."""

import csv
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mstrack.core.progress import Progress
from mstrack.io.atomic import write_atomically
from mstrack.io.images import (
    OUTPUT_IMAGE_SUFFIXES,
    TIFF_SUFFIXES,
    UINT16_SUFFIXES,
    StoredImage,
    read_stored_image,
    write_bands,
    write_image,
)
from mstrack.io.paths import Paths, as_paths, check_outputs
from mstrack.segmentation.result import Region, Segmentation
from mstrack.segmentation.segmenter import DEFAULT_MIN_SIZE, DEFAULT_SPATIAL, segment
from mstrack.ui import regions as views
from mstrack.video.image_directory import list_images
lazy from mstrack.video.sources import open_video

_OUTPUT_SUFFIXES = {
    "out": (*OUTPUT_IMAGE_SUFFIXES, ".csv", ".npy"),
    "outline": OUTPUT_IMAGE_SUFFIXES,
    "labels": (".png", ".tif", ".tiff", ".npy"),
    "sweep": OUTPUT_IMAGE_SUFFIXES,
}
_PNG_NO_DATA = 65535


class SegmentedFile(NamedTuple):
    """The result for one input file: its region count and output paths, or an error message."""

    source: Path
    regions: int
    outputs: list[Path]
    error: str | None = None


def segment_files(
    source: str | PathLike[str],
    out: Paths = (),
    *,
    outline: Paths = (),
    labels: Paths = (),
    sweep: Paths = (),
    frame: int | str | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> list[SegmentedFile]:
    """Segment an image, each image in a directory, or one `frame` of a video. `options` are those of `segment`.

    For a directory, the output a/b.png of the image c.jpg is a/c.b.png, and the output a/ is a/c.png. An image that
    fails there does not stop the others: its result has an `error`.

    Parameters
    ----------
    out : paths
        The painted image; or the table of regions (.csv); or the labels (.npy).
    outline, labels, sweep : paths
        The image with boundaries drawn; a lossless label image; a contact sheet over hs, hr and M.
    progress : function
        Called with each completed fraction of the work.
    """
    source, paths_by_kind = Path(source), {"out": out, "outline": outline, "labels": labels, "sweep": sweep}
    requested_outputs = [(kind, path) for kind, paths in paths_by_kind.items() for path in as_paths(paths)]
    if not requested_outputs:
        raise ValueError("there is nothing to write: give an output, such as --out regions.png")
    is_directory = source.is_dir() and frame is None
    files = list_images(source) if is_directory else [source]
    stems = [file.stem for file in files]
    names = stems if len(set(stems)) == len(stems) else [file.name for file in files]
    outputs_by_file = [
        [(kind, _resolve_output_path(path, name) if is_directory else path) for kind, path in requested_outputs]
        for name in names
    ]
    for kind, path in outputs_by_file[0]:
        check_outputs([path], _OUTPUT_SUFFIXES[kind], ())
    video = None if frame is None else open_video(source)
    check_outputs(
        [path for file_outputs in outputs_by_file for _, path in file_outputs], None, video.files() if video else files
    )

    run_count = len(files) * (1 + len(as_paths(sweep)) * views.SWEEP_TILE_COUNT)
    options["progress"] = progress and (lambda fraction: progress(fraction / run_count))
    results = []
    for file, file_outputs in zip(files, outputs_by_file, strict=True):
        try:
            stored = StoredImage(video.frame(video.index_of(frame or 0)).image) if video else read_stored_image(file)
            region_count = _segment_and_write(stored, file_outputs, options)
            results.append(SegmentedFile(file, region_count, [path for _, path in file_outputs]))
        except ValueError as error:
            if not is_directory:
                raise
            results.append(SegmentedFile(file, 0, [], str(error)))
    return results


def _resolve_output_path(path: Path, name: str) -> Path:
    """Return the output path for the input called `name`, when the source is a directory."""
    return path.with_name(f"{name}.{path.name}") if path.suffix and not path.is_dir() else path / f"{name}.png"


def _segment_and_write(stored: StoredImage, file_outputs: list[tuple[str, Path]], options: dict[str, Any]) -> int:
    """Segment `stored`, write each (kind, path) of `file_outputs` atomically, and return the region count."""
    options = {"spectral": stored.spectral, "nodata": stored.nodata} | options
    stored = StoredImage(stored.image, options["spectral"], options["nodata"])
    result = segment(stored.image, **options)

    def segment_variant(spatial: float, color: float, min_size: int) -> Segmentation:
        """Segment with `merge=0` unless it is given, because merging hides the effect of the bandwidths."""
        variant_options: dict[str, Any] = {
            "merge": 0,
            **options,
            "spatial": spatial,
            "color": color,
            "min_size": min_size,
        }
        variant = segment(stored.image, **variant_options)
        variant.painted = variant.convert_to_uint8(variant.painted)  # the contact sheet has 8 bits
        return variant

    with write_atomically(path for _, path in file_outputs) as pending_outputs:
        for (kind, _), path in zip(file_outputs, (output.path for output in pending_outputs), strict=True):
            suffix = path.suffix.lower()
            if kind == "labels" or suffix == ".npy":
                _write_labels(path, result)
            elif suffix == ".csv":
                _write_table(path, result.regions, stored.spectral)
            elif kind == "outline":
                image = views.convert_for_display(stored, result.convert_to_uint8(stored.image))
                write_image(path, views.draw_boundaries(image, result))
            elif kind == "sweep":
                spatial, min_size = options.get("spatial", DEFAULT_SPATIAL), options.get("min_size", DEFAULT_MIN_SIZE)
                write_image(path, views.draw_parameter_sweep(stored, segment_variant, spatial, result.color, min_size))
            elif stored.spectral and suffix in TIFF_SUFFIXES:
                write_bands(path, result.painted, stored.nodata)
            elif stored.spectral:
                write_image(path, views.convert_for_display(stored, result.painted))
            else:
                keeps_depth = suffix in UINT16_SUFFIXES
                write_image(path, result.painted if keeps_depth else result.convert_to_uint8(result.painted))
    return result.count


def _write_labels(path: Path, result: Segmentation) -> None:
    if path.suffix.lower() == ".npy":
        with path.open("wb") as file:
            np.save(file, result.labels)
    elif path.suffix.lower() in TIFF_SUFFIXES:
        write_image(path, result.labels)
    elif result.count <= _PNG_NO_DATA:
        write_image(path, result.labels.astype(np.uint16))
    else:
        raise ValueError(f"a PNG cannot hold {result.count} labels: write them to a .tif or .npy file")


def _write_table(path: Path, regions: list[Region], spectral: bool) -> None:
    band_count = len(regions[0].color)
    if spectral:
        color_columns = [f"band{index + 1}" for index in range(band_count)]
    else:
        color_columns = ["blue", "green", "red"] if band_count == 3 else ["grey"]  # as existing files spell it
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow([*Region._fields[:-1], *color_columns])
        writer.writerows([*row[:6], round(row.center_x, 2), round(row.center_y, 2), *row.color] for row in regions)
