"""One image of a dataset's labels: a sample of each class, and those with the lowest confidence."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np

from mstrack.annotation.dataset.record import DatasetRecord, Sample, VideoRecord
from mstrack.annotation.formats.layout import Layout
from mstrack.annotation.formats.snapshot import Snapshot
from mstrack.annotation.review import DOUBTFUL_CONFIDENCE
from mstrack.core.arrays import Array, Image
from mstrack.core.boxes import enclose_points
from mstrack.io.images import write_image

CONTACT_SHEET_NAME = "contact-sheet.jpg"
SAMPLE_COUNT, MAX_SAMPLE_COUNT = 12, 48  # in a section; more only to show every class
COLUMN_COUNT, TILE_SIZE, MARGIN = 6, 240, 4
CONTEXT_RATIO, MIN_CROP_SIZE = 1.8, 48  # of a tile's side to its label's longer side; pixels of the frame
FONT_SIZE, LINE_HEIGHT = 14, 20
BACKGROUND_LEVEL, TEXT_COLOR, LABEL_COLOR, DOUBTFUL_COLOR = 32, (235, 235, 235), (80, 255, 90), (60, 170, 255)
MASK_OPACITY = 0.3
_FRACTION_BITS = 4

type ImageReader = Callable[[VideoRecord, list[int]], Iterable[tuple[int, Image]]]
"""Yields those of a video's sorted frames that are available, each with its image."""


def add_samples(video: VideoRecord, snapshot: Snapshot, layout: Layout) -> None:
    """Store in `video` its candidates for the sheet."""
    frames, track_ids, confidences = snapshot.get_confidences(video.frames)

    def iterate_samples(indices: Array) -> Iterator[Sample]:
        for frame, track_id, confidence in zip(frames[indices], track_ids[indices], confidences[indices], strict=True):
            for label in snapshot.get_labels(int(frame), masks=layout.uses_masks):
                if label.track_id == track_id:
                    outlines = layout.compute_outlines(label, (video.width, video.height))
                    yield Sample(
                        frame=frame,
                        track_id=label.track_id,
                        class_index=label.class_index,
                        confidence=confidence,
                        outlines=_simplify_outlines(outlines),
                    )

    unique_ids, track_indices = np.unique(track_ids, return_inverse=True)
    classes = np.array([snapshot.track_classes[track_id] for track_id in unique_ids.tolist()], int)[track_indices]
    video.samples = list(iterate_samples(_sample_classes(classes)))
    # One for each track and interval, since a failure lowers the confidence of many consecutive frames.
    interval = max(min(round(video.fps), video.frame_count // SAMPLE_COUNT), 1)
    order = confidences.argsort(stable=True)
    _, ranks = np.unique((track_indices * video.frame_count + frames // interval)[order], return_index=True)
    video.uncertain_samples = list(iterate_samples(order[np.sort(ranks)[:SAMPLE_COUNT]]))


def write_contact_sheet(directory: Path, dataset: DatasetRecord, read_images: ImageReader) -> None:
    """Write nothing if no image is available."""
    sampled = [(video, sample) for video in dataset.videos for sample in video.samples]
    uncertain = [(video, sample) for video in dataset.videos for sample in video.uncertain_samples]
    sections = {
        "Sampled labels": [sampled[index] for index in _sample_classes(np.array([s.class_index for _, s in sampled]))],
        "Least certain labels": sorted(uncertain, key=lambda item: item[1].confidence)[:SAMPLE_COUNT],
    }
    tiles = {}
    for video in dataset.videos:
        samples = [sample for owner, sample in itertools.chain(*sections.values()) if owner is video]
        for frame, image in read_images(video, sorted({sample.frame for sample in samples})):
            for sample in samples:
                if sample.frame == frame:
                    tiles[id(sample)] = _draw_tile(image, video.name, sample, dataset.classes[sample.class_index])
    strips = []
    for title, items in sections.items() if tiles else ():
        strips.append(_draw_text_line(title, COLUMN_COUNT * TILE_SIZE, scale=1.5))
        section_tiles = [tiles[id(sample)] for _, sample in items if id(sample) in tiles]
        for row in itertools.batched(section_tiles, COLUMN_COUNT, strict=False):
            strips.append(np.hstack([*row, *[np.full_like(row[0], BACKGROUND_LEVEL)] * (COLUMN_COUNT - len(row))]))
    if strips:
        write_image(directory / CONTACT_SHEET_NAME, np.vstack(strips))


def _sample_classes(classes: Array) -> Array:
    """Return evenly spaced indices into `classes`, equally many of each class."""

    def select_evenly(indices: Array, count: int) -> Array:
        return indices if len(indices) <= count else indices[(2 * np.arange(count) + 1) * len(indices) // (2 * count)]

    groups = [np.flatnonzero(classes == index) for index in np.unique(classes)]
    selections = [select_evenly(group, math.ceil(SAMPLE_COUNT / len(groups))) for group in groups]
    return select_evenly(np.concatenate([np.zeros(0, int), *selections]), MAX_SAMPLE_COUNT)


def _simplify_outlines(outlines: list[Array]) -> list[list[tuple[float, float]]]:
    """Drop the detail that a tile cannot show, since the dataset's record stores the rest."""
    tolerance = CONTEXT_RATIO * max(enclose_points(np.concatenate(outlines))[2:]) / TILE_SIZE
    simplified = [cv2.approxPolyDP(outline.astype(np.float32), tolerance, closed=True)[:, 0] for outline in outlines]
    visible = [outline for outline in simplified if len(outline) > 2] or simplified[:1]
    return [outline.astype(float).round(1).tolist() for outline in visible]


def _draw_tile(image: Image, video_name: str, sample: Sample, label: str) -> Image:
    """Return a square crop around the label, with its outline and a caption."""
    outlines, size = [np.array(outline) for outline in sample.outlines], TILE_SIZE - 2 * MARGIN
    x, y, w, h = enclose_points(np.concatenate(outlines))
    side = round(min(max(CONTEXT_RATIO * max(w, h), MIN_CROP_SIZE), max(image.shape[:2])))
    left, top = (
        round(np.clip(center - side / 2, min(extent - side, 0), max(extent - side, 0)))
        for center, extent in ((x + w / 2, image.shape[1]), (y + h / 2, image.shape[0]))
    )
    crop = cv2.warpAffine(image, np.array([[1.0, 0, -left], [0, 1, -top]]), (side, side), flags=cv2.INTER_NEAREST)
    tile = cv2.resize(crop, (size, size), interpolation=cv2.INTER_AREA if side > size else cv2.INTER_CUBIC)
    polygons = [
        (((outline - (left, top)) * size / side - 0.5) * 2**_FRACTION_BITS).astype(np.int32) for outline in outlines
    ]
    color = DOUBTFUL_COLOR if sample.confidence < DOUBTFUL_CONFIDENCE else LABEL_COLOR
    lines: list[tuple[tuple[int, int, int], int]] = [((0, 0, 0), 3), (color, 2)]
    if sum(map(len, outlines)) > 4:  # a mask, whose many holes thick lines would cover
        filled = cv2.fillPoly(tile.copy(), polygons, color, cv2.LINE_AA, _FRACTION_BITS)
        tile, lines = cv2.addWeighted(filled, MASK_OPACITY, tile, 1 - MASK_OPACITY, 0), [(color, 1)]
    for line_color, thickness in lines:
        cv2.polylines(tile, polygons, True, line_color, thickness, cv2.LINE_AA, _FRACTION_BITS)
    captions = f"{sample.confidence:.2f}  {label}", f"frame {sample.frame}, track {sample.track_id}", video_name
    tile = np.pad(tile, ((MARGIN, 0), (MARGIN, MARGIN), (0, 0)), constant_values=BACKGROUND_LEVEL)
    return np.vstack([tile, *(_draw_text_line(caption, TILE_SIZE) for caption in captions)])


def _draw_text_line(text: str, width: int, scale: float = 1) -> Image:
    height, font_size = round(scale * LINE_HEIGHT), round(scale * FONT_SIZE)
    image = np.full((height, width, 3), BACKGROUND_LEVEL, np.uint8)
    origin = MARGIN, (height + font_size) // 2 - 2
    cv2.putText(image, " ".join(text.split()), origin, TEXT_COLOR, cv2.FontFace("sans"), font_size)
    return image
