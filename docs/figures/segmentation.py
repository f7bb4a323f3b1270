"""The figures of the segmentation page, all from the project's own synthetic images."""

from pathlib import Path

import cv2
import numpy as np
from skimage.color import label2rgb

import mstrack
from benchmarks.segmenters import SEGMENTERS
from mstrack.core.arrays import Array
from mstrack.ui.regions import arrange_tiles, create_tile, draw_boundaries


def add_noise(image: Array, sigma: float) -> Array:
    return (image + np.random.default_rng(0).normal(0, sigma, image.shape)).clip(0, 255).astype(np.uint8)


def draw_figures(output_directory: Path) -> None:
    frame = add_noise(mstrack.open_video("videos/demo.mp4").frame(60).image, 3)
    tiles = []
    for name, values in {"spatial": (2, 7, 20), "color": (3, 6.5, 20), "min_size": (5, 100, 1500)}.items():
        for value in values:
            result = mstrack.segment(frame, merge=0, **{name: value})
            tiles.append(
                create_tile(draw_boundaries(result.painted, result), f"{name}={value}: {result.count} regions")
            )
    cv2.imwrite(output_directory / "bandwidths.jpg", arrange_tiles(tiles, 3))

    discs = np.full((200, 360, 3), (128, 128, 128), np.uint8)
    for x, color in (70, (60, 85, 238)), (180, (70, 175, 58)), (290, (250, 130, 78)):  # all of gray level 128
        cv2.circle(discs, (x, 100), 45, color, cv2.FILLED)
    discs = add_noise(discs, 3)
    gray = cv2.cvtColor(cv2.cvtColor(discs, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
    results = [(image, name, mstrack.segment(image)) for image, name in ((gray, "gray"), (discs, "color"))]
    tiles = [
        create_tile(draw_boundaries(image, result), f"in {name}, regions: {result.count}")
        for image, name, result in results
    ]
    cv2.imwrite(output_directory / "color.jpg", arrange_tiles(tiles, 2))

    tiles = []
    for name, method in SEGMENTERS.items():
        labels = method(frame).astype(int) + 1
        painted = label2rgb(labels, frame, kind="avg").astype(np.uint8)
        tiles.append(create_tile(painted, f"{name}: {len(np.unique(labels))} regions"))
    cv2.imwrite(output_directory / "methods.jpg", arrange_tiles(tiles, 3))
