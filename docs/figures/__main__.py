"""Regenerates the figures in docs/images. Run `make figures` from the project root."""

from pathlib import Path

from docs.figures import masks, segmentation, tracking

for module in tracking, masks, segmentation:
    module.draw_figures(Path("docs/images"))
