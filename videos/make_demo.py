"""Generates the demo clip: a fish that swims through a tank, toward the camera and behind a rock.

Run from the project's root: python videos/make_demo.py
"""

from pathlib import Path

import cv2
import numpy as np

from mstrack.core.arrays import Array
from mstrack.video.writer import VideoWriter

WIDTH, HEIGHT, FPS, FRAME_COUNT = 640, 360, 30, 210
SUPERSAMPLING = 2  # drawn at this scale and downsampled, for antialiasing

type Color = tuple[int, int, int]


def make_smooth_noise(rng: np.random.Generator, cell_count: int) -> Array:
    coarse = rng.normal(size=(cell_count, cell_count * 16 // 9, 1)).astype(np.float32)
    return cv2.resize(coarse, (WIDTH * SUPERSAMPLING, HEIGHT * SUPERSAMPLING), interpolation=cv2.INTER_CUBIC)[..., None]


def fill_polygon(image: Array, points: Array, color: Color) -> None:
    cv2.fillPoly(image, [np.round(points * SUPERSAMPLING * 16).astype(np.int32)], color, cv2.LINE_AA, 4)


def make_ellipse(x: float, y: float, a: float, b: float) -> Array:
    angles = np.linspace(0, 2 * np.pi, 48)
    return np.c_[x + a * np.cos(angles), y + b * np.sin(angles)]


def render_background(rng: np.random.Generator) -> Array:
    y, x = np.mgrid[: HEIGHT * SUPERSAMPLING, : WIDTH * SUPERSAMPLING][..., None] / SUPERSAMPLING
    depth = y / HEIGHT
    rays = np.sin((x + 0.4 * y) / 23) * np.sin((x + 0.4 * y) / 57) * (1 - depth)
    sea = (1 - depth) * (215, 165, 55) + depth * (120, 72, 18) + 13 * rays + 3 * make_smooth_noise(rng, 14)
    sand = (125, 175, 200) + 7 * make_smooth_noise(rng, 30) + 5 * make_smooth_noise(rng, 170)
    return np.where(y > 312 + 11 * np.sin(x / 75), sand, sea).clip(0, 255).astype(np.uint8)


def render_rock(rng: np.random.Generator) -> tuple[Array, Array]:
    """Return the rock's texture and mask."""
    outline = np.array([(318, 360), (330, 270), (336, 190), (350, 128), (385, 96), (424, 112), (446, 180), (468, 360)])
    mask = np.zeros((HEIGHT * SUPERSAMPLING, WIDTH * SUPERSAMPLING), np.uint8)
    fill_polygon(mask, outline, (255, 255, 255))
    texture = (
        (92, 84, 82)
        + 10 * make_smooth_noise(rng, 16)
        + 7 * make_smooth_noise(rng, 60)
        + 4 * make_smooth_noise(rng, 200)
    )
    return texture.clip(0, 255).astype(np.uint8), cv2.blur(mask, (41, 41)) > 127


def draw_weed(image: Array, x: float, height: float, t: float, color: Color) -> None:
    height_fraction = np.linspace(0, 1, 30)
    spine = np.c_[x + 13 * height_fraction * np.sin(5 * height_fraction + 1.6 * t + x), 345 - height * height_fraction]
    blade = np.c_[7 * np.sqrt(1 - height_fraction), 0 * height_fraction]
    fill_polygon(image, np.r_[spine - blade, (spine + blade)[::-1]], color)


def draw_fish(
    image: Array, center: Array, length: float, tilt: float, t: float, body_color: Color, stripe_color: Color
) -> Array:
    """Draw a fish that faces right, or left if `length` is negative. Return its bounding box."""
    rotation = np.array([[np.cos(tilt), np.sin(tilt)], [-np.sin(tilt), np.cos(tilt)]])
    fin_color, tail_offset = (
        (body_color[0] * 3 // 4, body_color[1] * 3 // 4, body_color[2] * 9 // 10),
        0.04 * np.sin(11 * t),
    )
    parts = [
        (np.array([(-0.2, 0), (-0.5, tail_offset - 0.2), (-0.44, tail_offset), (-0.5, tail_offset + 0.2)]), fin_color),
        (make_ellipse(0.02, -0.2, 0.2, 0.1), fin_color),
        (make_ellipse(0.0, 0.21, 0.12, 0.08), fin_color),
        (make_ellipse(0.1, 0, 0.4, 0.24), body_color),
    ]
    for x, half_height in (-0.16, 0.17), (0.05, 0.235), (0.26, 0.215):
        parts += [
            (make_ellipse(x, 0, 0.05, half_height), (30, 30, 40)),
            (make_ellipse(x, 0, 0.035, half_height), stripe_color),
        ]
    parts += [
        (make_ellipse(0.38, -0.05, 0.04, 0.04), (250, 250, 250)),
        (make_ellipse(0.39, -0.05, 0.022, 0.022), (20, 20, 20)),
    ]
    transformed_parts = [(points * (length, abs(length)) @ rotation + center, color) for points, color in parts]
    for points, color in transformed_parts:
        fill_polygon(image, points, color)
    all_points = np.concatenate([points for points, _ in transformed_parts])
    return np.r_[all_points.min(0), np.ptp(all_points, axis=0)]


def main() -> None:
    rng, output_directory = np.random.default_rng(0), Path(__file__).parent
    background, (rock_texture, rock_mask) = render_background(rng), render_rock(rng)
    distractors, bubbles = rng.uniform((0, 30, 28, 25), (WIDTH, 280, 50, 60), (7, 4)), rng.uniform(0, 1, (14, 3))
    boxes = []
    with VideoWriter(output_directory / "demo.mp4", (WIDTH, HEIGHT), FPS, crf=24) as writer:
        for index in range(FRAME_COUNT):
            image, t, progress = background.copy(), index / FPS, index / FRAME_COUNT
            for x, height in (30, 150), (55, 95), (150, 120), (235, 170), (258, 105), (520, 130), (590, 180):
                draw_weed(image, x, height, t, (70, 110 + int(height) // 3, 40))
            for x, y, length, speed in distractors:
                position = np.array([(x - speed * t) % (WIDTH + 80) - 40, y + 7 * np.sin(t + x)])
                draw_fish(image, position, -length, 0, t + x, (70, 205, 225), (200, 120, 50))
            center = np.array([80 + 490 * progress, 185 - 65 * np.sin(11 * progress)])
            tilt = -0.3 * np.cos(11 * progress) * min(6 * progress, 1)
            boxes.append(draw_fish(image, center, 64 + 26 * progress, tilt, t, (25, 125, 250), (245, 245, 245)))
            image[rock_mask] = rock_texture[rock_mask]
            for x, phase, size in bubbles:
                bubble_center = (
                    np.array([x * WIDTH + 5 * np.sin(3 * t + 9 * x), HEIGHT * (1 - (phase + t / 6) % 1)])
                    * SUPERSAMPLING
                )
                cv2.circle(
                    image,
                    bubble_center.round().astype(int).tolist(),
                    int(4 + 7 * size),
                    (245, 220, 170),
                    2,
                    cv2.LINE_AA,
                )
            writer.write(cv2.resize(image, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA), t)
    np.savetxt(output_directory / "demo.txt", boxes, "%.1f", ",")


if __name__ == "__main__":
    main()
