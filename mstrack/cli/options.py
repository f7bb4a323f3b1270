"""Options that several commands share."""

import re
from pathlib import Path
from typing import Annotated

import typer

Preset = Annotated[str | None, typer.Option(metavar="NAME", help="robust (the default), fast or classic.")]
Config = Annotated[Path | None, typer.Option(metavar="FILE", help="A TOML file of settings. Options override it.")]
Masks = Annotated[
    bool | None, typer.Option(help="Also segment each target: outlines, polygons (.jsonl) and rotated boxes.")
]
Boxes = Annotated[
    list[str] | None,
    typer.Option(metavar="[LABEL=]X,Y,W,H", help="A target in the first frame, in pixels; repeatable."),
]
Labels = Annotated[
    list[str] | None, typer.Option(metavar="TEXT", help="A label for each --box in order, or one for all targets.")
]


def parse_boxes(boxes: list[str] | None, labels: list[str] | None) -> tuple[list[list[float]], list[str]]:
    """Parse the --box and --label values."""
    parsed_boxes, inline_labels = [], []
    for text in boxes or ():
        label, _, numbers = text.rpartition("=")
        try:
            x, y, w, h = _parse_numbers(numbers)
        except ValueError:
            raise ValueError(
                f"--box {text!r} is not four numbers x,y,w,h, such as 335,164,26,61 or runner=335,164,26,61"
            ) from None
        parsed_boxes.append([x, y, w, h])
        inline_labels.append(label.strip())
    if labels and any(inline_labels):
        raise ValueError("give labels either with --label or as --box LABEL=x,y,w,h, not both")
    return parsed_boxes, labels or inline_labels


def parse_point(text: str) -> tuple[float, float]:
    try:
        x, y = _parse_numbers(text)
    except ValueError:
        raise ValueError(f"--point {text!r} is not two numbers x,y, such as 348,190") from None
    return x, y


def _parse_numbers(text: str) -> list[float]:
    """Parse numbers that are separated by commas, semicolons or spaces, in any brackets."""
    return list(map(float, re.split(r"\s*[,;]\s*|\s+", text.strip("()[] "))))
