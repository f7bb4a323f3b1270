"""File names in a directory of frames: a valid sequence is read in numeric order, and any other whole or not at all."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import mstrack
from tests.fuzzing import encode_image, try_parse


def write_gray_image(path, value):
    path.write_bytes(encode_image("a.png", np.full((12, 16, 3), value, np.uint8)))


@given(
    numbers=st.sets(st.integers(0, 255), min_size=2, max_size=6),
    template=st.sampled_from(["{}.png", "frame_{:04}.png", "Take 2 ({}).PNG"]),
    other_names=st.sets(st.sampled_from(["notes.txt", ".hidden1.png", "cover.png"])),
)
def test_frames_are_in_numeric_order_and_other_files_are_ignored(tmp_path_factory, numbers, template, other_names):
    directory = tmp_path_factory.mktemp("frames")
    for number in numbers:
        write_gray_image(directory / template.format(number), number)
    for name in other_names:
        write_gray_image(directory / name, 0)
    assert [frame.image[0, 0, 0] for frame in mstrack.open_video(directory)] == sorted(numbers)


@given(st.sets(st.from_regex(r"(f|F_|²|\.|)[0-9]{0,3}(-[0-9])?\.(png|PNG|txt)/?", fullmatch=True), max_size=6))
def test_any_names_are_read_or_rejected(tmp_path_factory, names):
    directory = tmp_path_factory.mktemp("frames")
    for name in sorted(names):
        if not (directory / name).exists():
            (directory / name).mkdir() if name.endswith("/") else write_gray_image(directory / name, 0)
    video = try_parse(lambda: mstrack.open_video(directory), directory)
    assert video is None or len(list(video)) == len(video)
