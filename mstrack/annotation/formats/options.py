"""The export formats, and the options that each accepts."""

from numbers import Real
from pathlib import Path
from typing import NamedTuple

from mstrack.core.validation import as_integer

FORMATS = {
    "cvat": ".xml",
    "coco": ".json",
    "mot": ".txt",
    "yolo": "",
    "yolo-seg": "",
    "yolo-obb": "",
    "png": "",
    "label-studio": ".json",
    "csv": ".csv",
}
"""Each format's usual suffix. One with none is a directory."""
ARCHIVE_SUFFIX = ".zip"  # for MOT only
TRAINING_FORMATS = ("coco", "yolo", "yolo-seg", "yolo-obb", "png")
"""These take several projects, and leave out each frame in which a label is missing."""
MASK_FORMATS = ("yolo-seg", "png")
"""These need a project with masks."""
OPTIONAL_MASK_FORMATS = ("cvat", "coco", "yolo", "yolo-obb")
"""These need one with the option `masks`."""


class ExportOptions(NamedTuple):
    """The keyword arguments of `export`, which documents them."""

    images: bool = False
    masks: bool = False
    every: int = 1
    min_confidence: float | None = None
    val: float | None = None


def infer_format(out: Path) -> str:
    """Return the one format that files named like `out` have."""
    suffix = FORMATS["mot"] if out.suffix.lower() == ARCHIVE_SUFFIX else out.suffix.lower()
    names = [name for name, usual_suffix in FORMATS.items() if suffix and suffix == usual_suffix]
    if len(names) != 1:
        raise ValueError(f"cannot tell the format from the name {out}: give --format {' or '.join(names or FORMATS)}")
    return names[0]


def is_dataset(format: str, out: Path) -> bool:
    """Return whether `out` is a directory that videos can be added to."""
    return format in TRAINING_FORMATS and (format != "coco" or out.suffix.lower() != FORMATS["coco"])


def needs_masks(format: str, options: ExportOptions) -> bool:
    return options.masks or format in MASK_FORMATS


def check_options(format: str, out: Path, options: ExportOptions) -> None:
    """Raise ValueError for a value that is out of range, or that does not apply to `format`."""
    if format not in FORMATS:
        raise ValueError(f"unknown format {format!r}: choose from {', '.join(FORMATS)}")
    as_integer(options.every, "every", minimum=1)
    if (threshold := options.min_confidence) is not None and not (isinstance(threshold, Real) and 0 <= threshold <= 1):
        raise ValueError(f"min_confidence must be from 0 to 1, got {threshold!r}")
    if options.val is not None and not (isinstance(options.val, Real) and 0 <= options.val < 1):
        raise ValueError(f"val must be a fraction from 0 up to but not including 1, such as 0.2, got {options.val!r}")
    if options.masks and format not in (mask_formats := MASK_FORMATS + OPTIONAL_MASK_FORMATS):
        raise ValueError(f"{format} holds no masks: leave out --masks, or choose from {', '.join(mask_formats)}")
    if format not in TRAINING_FORMATS and options != ExportOptions(options.images, options.masks):
        raise ValueError(
            f"--every, --min-confidence and --val are for {', '.join(TRAINING_FORMATS)}, not for {format}: "
            "leave them out"
        )
    if options.val and not is_dataset(format, out):
        raise ValueError(f"--val needs a file for each split: give a directory as --out, not {out}")
    if out.suffix.lower() == ARCHIVE_SUFFIX and format != "mot":
        expected = f"a {FORMATS[format]} file" if FORMATS[format] else "a directory"
        raise ValueError(f"{format} is written as {expected}, not as the archive {out}: choose another name")
    if format == "png" and out.suffix.lower() == ".png":
        raise ValueError(f"png is a directory of masks: choose another name than {out}, or leave out --format to plot")
