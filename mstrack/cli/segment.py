"""mstrack segment"""

from pathlib import Path
from typing import Annotated

import typer

from mstrack.cli.options import parse_boxes, parse_point
from mstrack.cli.terminal import print_message, show_progress
lazy from mstrack.io.atomic import find_unused_path
lazy from mstrack.pipelines.extract_object import extract_object
lazy from mstrack.pipelines.segment import segment_files

DEFAULT_OBJECT_PATH = Path("object.png")


def _file_option(help_text: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(metavar="FILE", help=help_text)
    return option


def segment(
    source: Annotated[Path, typer.Argument(metavar="IMAGE|DIRECTORY|VIDEO")],
    box: Annotated[list[str] | None, typer.Option(metavar="X,Y,W,H", help="Extract the object in this box.")] = None,
    point: Annotated[list[str] | None, typer.Option(metavar="X,Y", help="Extract the object at this pixel.")] = None,
    out: Annotated[
        list[Path] | None,
        _file_option(
            "The painted image, region table (.csv) or labels (.npy). "
            "For an object: a transparent .png (default: object.png), polygons (.json) or a mask (.npy)."
        ),
    ] = None,
    mask: Annotated[list[Path] | None, _file_option("An object's mask, as a black and white image.")] = None,
    outline: Annotated[list[Path] | None, _file_option("The image with the boundaries drawn on it.")] = None,
    labels: Annotated[list[Path] | None, _file_option("A lossless label image: .png, .tif or .npy.")] = None,
    sweep: Annotated[bool, typer.Option("--sweep", help="Make --out a contact sheet over hs, hr and M.")] = False,
    frame: Annotated[str | None, typer.Option(metavar="WHEN", help="A video frame: 120, or 4.5s.")] = None,
    spatial: Annotated[float | None, typer.Option(help="hs, in pixels. Default: 7.")] = None,
    color: Annotated[str | None, typer.Option(metavar="HR|auto", help="hr, in L*u*v*. Default: 6.5.")] = None,
    min_size: Annotated[int | None, typer.Option(help="M, the minimum region area in pixels. Default: 20.")] = None,
    merge: Annotated[float | None, typer.Option(help="0 is unmerged, 1 gives objects, more is coarser.")] = None,
    regions: Annotated[int | None, typer.Option(help="Merge down to this many regions instead.")] = None,
    kernel: Annotated[
        str | None, typer.Option(metavar="NAME", help="uniform (default), epanechnikov, gaussian.")
    ] = None,
    adaptive: Annotated[bool, typer.Option("--adaptive", help="Scale hr for each pixel, by its texture.")] = False,
    nodata: Annotated[float | None, typer.Option(help="Exclude pixels with this value in every band.")] = None,
) -> None:
    """Segment an image, each image in a directory, or a video frame into regions. Or extract one object."""
    try:
        hr = color and ("auto" if color.lower() == "auto" else float(color))
    except ValueError:
        raise ValueError(f"--color must be a number or 'auto', got {color!r}") from None
    options = {
        "spatial": spatial,
        "color": hr,
        "min_size": min_size,
        "merge": merge,
        "regions": regions,
        "kernel": kernel and kernel.lower(),
        "adaptive": adaptive or None,
        "nodata": nodata,
    }
    if box or point:
        region_options = options | {"labels": labels or None, "sweep": sweep or None}
        if names := [name.replace("_", "-") for name, value in region_options.items() if value is not None]:
            raise ValueError(f"--{names[0]} is for regions: leave it out with --box or --point")
        _extract_object(source, box or [], point or [], out or [], mask or [], outline or [], frame)
        return
    if mask:
        raise ValueError("--mask is for one object: give --box or --point, or write regions with --labels")
    with show_progress(1) as advance:
        results = segment_files(
            source,
            () if sweep else out or (),
            outline=outline or (),
            labels=labels or (),
            sweep=(out or ()) if sweep else (),
            frame=frame,
            progress=advance,
            **{name: value for name, value in options.items() if value is not None},
        )
    for path, region_count, outputs, error in results:
        print_message(
            f"error: {error}" if error else f"{path}: {region_count} regions. Wrote {', '.join(map(str, outputs))}."
        )
    if any(result.error for result in results):
        raise typer.Exit(1)


def _extract_object(
    source: Path,
    boxes: list[str],
    points: list[str],
    out: list[Path],
    mask: list[Path],
    outline: list[Path],
    frame: str | None,
) -> None:
    if len(boxes) + len(points) > 1:
        raise ValueError("give one --box or one --point: run the command again for another object")
    if not (out or mask or outline):
        out = [find_unused_path(DEFAULT_OBJECT_PATH, "")]
    box, point = (parse_boxes(boxes, None)[0][0], None) if boxes else (None, parse_point(points[0]))
    result = extract_object(source, box, out, point=point, mask=mask, outline=outline, frame=frame)
    paths = ", ".join(map(str, [*out, *mask, *outline]))
    print_message(f"{source}: an object of {result.pixels.sum():,} pixels, in the box {result.box}. Wrote {paths}.")
