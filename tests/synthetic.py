"""Synthetic images and videos with known ground truth."""

import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from mstrack.annotation.importing import read_keyframe_file
from mstrack.annotation.keyframes import Keyframe
from mstrack.video.base import Frame, Video

ROOT = Path(__file__).parent.parent
BIT_COUNT = 8


def make_texture(seed, width, height, low, high, grain_size=6):
    coarse = np.random.default_rng(seed).uniform(low, high, (height // grain_size + 2, width // grain_size + 2, 3))
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC).clip(0, 255).astype(np.uint8)


def make_background(size=(320, 240), seed=0):
    return make_texture(seed, *size, (60, 70, 20), (130, 140, 70), grain_size=14)


def draw_target(image, box, seed=1, low=(0, 30, 150), high=(90, 230, 255)):
    """Return a copy of `image` with a textured target at `box`, which may be fractional or outside the image."""
    x, y, w, h = box
    warp = np.array([[w / 48, 0, x + w / 96 - 0.5], [0, h / 48, y + h / 96 - 0.5]])
    size = image.shape[1::-1]
    target = cv2.warpAffine(make_texture(seed, 48, 48, low, high, 10), warp, size, borderMode=cv2.BORDER_REPLICATE)
    alpha = cv2.warpAffine(np.ones((48, 48), np.float32), warp, size)
    return cv2.blendLinear(target, image, alpha, 1 - alpha)


def make_linear_motion_clip(frame_count=30, box=(60, 80, 40, 32), velocity=(2.5, 1.25), size=(320, 240)):
    """Return the frames and ground-truth boxes of a target that moves in a straight line."""
    boxes = np.array(box) + np.outer(np.arange(frame_count), (*velocity, 0, 0))
    background = make_background(size)
    return [draw_target(background, target_box) for target_box in boxes], boxes


def make_numbered_frame(index, size=(160, 96)):
    """Return an image with `index` in binary stripes along the top, and a red square at the bottom left."""
    image = np.roll(make_background(size), 3 * index, 1)
    stripe = size[0] // BIT_COUNT
    for bit in range(BIT_COUNT):
        image[:16, bit * stripe : (bit + 1) * stripe] = 255 * (index >> bit & 1)
    image[-16:, :16] = 0, 0, 255
    return image


def read_frame_number(image):
    stripe = image.shape[1] // BIT_COUNT
    return sum(int(image[8, bit * stripe + stripe // 2].mean() > 128) << bit for bit in range(BIT_COUNT))


def encode_video(
    path,
    images,
    codec="libx264",
    *,
    pixel_format="yuv420p",
    timestamps=None,
    options=None,
    audio_codec=None,
    configure_stream=None,
):
    """Write a video at 25 fps, or at `timestamps` in milliseconds. Its audio is a 440 Hz tone that starts at 1 s."""
    with av.open(str(path), "w") as output:
        stream = output.add_stream(codec, 25, {"g": "12"} | (options or {}))
        stream.cctx.height, stream.cctx.width = images[0].shape[:2]
        stream.cctx.pix_fmt = pixel_format
        stream.cctx.time_base = Fraction(1, 25 if timestamps is None else 1000)
        if configure_stream:
            configure_stream(stream)
        if audio_codec:
            audio = output.add_stream(audio_codec, 48_000, layout="mono")
            t = np.arange(48_000 * len(images) // 25) / 48_000
            wave = np.float32(0.5 * np.sin(2 * np.pi * 440 * t) * (t >= 1))
            samples = av.AudioFrame.from_ndarray(wave[None], "flt", "mono")
            samples.sample_rate, samples.pts = 48_000, 0
            output.mux(audio.encode(samples) + audio.encode(None))
        for index, image in enumerate(images):
            frame = av.VideoFrame.from_ndarray(image, "bgr24")
            frame.pts = index if timestamps is None else int(timestamps[index])
            output.mux(stream.encode(frame))
        output.mux(stream.encode(None))
    return path


def corrupt_file(path, start=0.45, end=0.55):
    """Zero the bytes from `start` to `end`, which are fractions of the file's size."""
    content = bytearray(path.read_bytes())
    start_offset, end_offset = int(start * len(content)), int(end * len(content))
    content[start_offset:end_offset] = bytes(end_offset - start_offset)
    path.write_bytes(content)


class BlankVideo(Video):
    """Black frames of any size and count, without a file."""

    def __init__(self, width=640, height=360, frame_count=210, fps=30.0):
        self.path, self.width, self.height, self.fps = Path("blank.mp4"), width, height, fps
        self.stored_size, self.times = (width, height), np.arange(frame_count) / fps

    def _read(self, start, stop):
        for index in range(start, stop):
            yield Frame(index, self.times[index], np.zeros((self.height, self.width, 3), np.uint8))


def read_keyframes(path, *video_shape):
    """Return a file's keyframes for a BlankVideo, in the order of the file's tracks. A label may be empty."""
    values = read_keyframe_file(path, BlankVideo(*video_shape)).values
    return [
        Keyframe(frame, track_id, values.get((track_id, None), ""), value.box)
        for (track_id, frame), value in values.items()
        if frame is not None
    ]


def make_command(*arguments):
    return [sys.executable, "-m", "mstrack", *map(str, arguments)]


def run_mstrack(*arguments, **options):
    return subprocess.run(make_command(*arguments), capture_output=True, text=True, timeout=300, check=False, **options)


def assert_command_failed(result, *message_fragments):
    assert result.returncode != 0
    assert "Traceback" not in result.stderr
    assert all(fragment in result.stderr for fragment in message_fragments), result.stderr


def make_path(frame_count, waypoints, size=(40, 32)):
    """Return boxes that move linearly between `waypoints`, which maps frames to (x, y)."""
    columns = (
        np.interp(range(frame_count), list(waypoints), column) for column in zip(*waypoints.values(), strict=True)
    )
    return np.c_[*columns, np.tile(size, (frame_count, 1))]


def draw_paths(*paths):
    """Return frames with an identical target on each path, the last one in front. A box of NaN is not drawn."""
    frames = [make_background()] * len(paths[0])
    for path in paths:
        frames = [
            frame if np.isnan(box[0]) else draw_target(frame, box) for frame, box in zip(frames, path, strict=True)
        ]
    return frames


RETURNING_PATH = make_path(110, {0: (200, 100), 30: (350, 100), 60: (350, 100), 109: (154, 100)})
"""Wholly outside a 320 x 240 image in frames 24 to 67, and wholly inside up to frame 16 and from frame 78."""


def draw_star(image, center, radii, angle=0.0, seed=1):
    """Return a copy of `image` with a textured object of five lobes, which reaches `radii`, and its mask."""
    rows, columns = np.indices(image.shape[:2]) + 0.5
    x, y = (columns - center[0]) / radii[0], (rows - center[1]) / radii[1]
    mask = np.hypot(x, y) < 0.8 + 0.2 * np.cos(5 * (np.arctan2(y, x) - angle))
    box = *np.subtract(center, radii), *np.multiply(radii, 2)
    return np.where(mask[..., None], draw_target(image, box, seed, (0, 30, 170)), image), mask
