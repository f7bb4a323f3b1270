"""Inputs of any size, from a clip that the tracker's parameters were not tuned on."""

import functools
import itertools
import tempfile
from collections.abc import Iterator
from pathlib import Path

import av
import cv2
import numpy as np

from benchmarks.common import cycle_frames, decode_clip
from mstrack.core.arrays import Array
from mstrack.video.writer import VideoWriter

type Size = tuple[int, int]

TINY, SD, HD, UHD = (160, 120), (768, 576), (1920, 1080), (3840, 2160)
TARGET_BOX = np.array([681, 285, 34, 102])  # a pedestrian in the first frame
SOURCE_SIZE = 768, 576
LOOP_LENGTH = 200  # frames: forward, then reversed


_get_temporary_directory = functools.cache(tempfile.TemporaryDirectory)


def get_temporary_path(name: str) -> Path:
    """Return a path in a directory that is deleted when the process exits."""
    return Path(_get_temporary_directory().name, name)


@functools.cache
def _load_source_frames() -> list[Array]:
    return decode_clip("PETS09-S3MF1", "multi", LOOP_LENGTH // 2)


def generate_frames(size: Size, count: int) -> Iterator[Array]:
    return (cv2.resize(frame, size) for frame in cycle_frames(_load_source_frames(), count))


def get_target_box(size: Size) -> Array:
    return TARGET_BOX * np.tile(np.divide(size, SOURCE_SIZE), 2)


def make_target_boxes(size: Size, count: int) -> Array:
    """Return `count` boxes of the target's size: the target's own, then others at random positions."""
    box = get_target_box(size)
    corners = np.random.default_rng(0).uniform(0, size - box[2:], (count - 1, 2))
    return np.r_[[box], np.c_[corners, np.tile(box[2:], (count - 1, 1))]]


@functools.cache
def make_looped_video(size: Size, loop_count: int = 1) -> Path:
    """Return an H.264 file of LOOP_LENGTH frames at 30 fps, repeated `loop_count` times without re-encoding."""
    path = get_temporary_path(f"{size[1]}p-{loop_count}.mp4")
    if loop_count == 1:
        with VideoWriter(path, size, 30) as writer:
            for index, frame in enumerate(generate_frames(size, LOOP_LENGTH)):
                writer.write(frame, index / 30)
        return path
    with av.open(make_looped_video(size)) as source, av.open(path, "w") as output:
        stream = output.add_stream_from_template(source.streams.video[0])
        originals = [packet for packet in source.demux() if packet.size]
        for loop_index, original in itertools.product(range(loop_count), originals):
            packet = av.Packet(bytes(original))
            offset = round(loop_index * LOOP_LENGTH / 30 / float(original.time_base))
            packet.pts, packet.dts = original.pts + offset, original.dts + offset
            packet.is_keyframe, packet.time_base, packet.stream = original.is_keyframe, original.time_base, stream
            output.mux(packet)
    return path


def format_size(size: Size) -> str:
    return "{} x {}".format(*size)


def read_with_opencv(path: Path) -> None:
    """Decode every frame, and discard it."""
    reader = cv2.VideoCapture(str(path))
    while reader.read()[0]:
        pass
