"""The --box option: valid text gives exact values, and other text a trackable box or a ValueError."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import mstrack
from mstrack.cli.options import parse_boxes
from tests.fuzzing import mutate_text, try_parse
from tests.synthetic import encode_video, make_background

BOX_OPTION = "fish=(48, 166.5, 64, 38)"


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return encode_video(tmp_path_factory.mktemp("parsing") / "clip.mp4", [make_background()] * 2)


def count_tracked_frames(clip, text):
    boxes, labels = parse_boxes([text], None)
    return mstrack.track_video(clip, boxes, labels=labels, end=1, settings=mstrack.Settings(preset="classic")).frames


@given(
    box=st.lists(st.integers(-99, 999) | st.floats(-99, 999), min_size=4, max_size=4),
    label=st.sampled_from(["", "fish", "red fish", "a=b", "1,2"]),
    separator=st.sampled_from([",", ", ", " ; ", " ", "\t"]),
    template=st.sampled_from(["{}", "({})", "[{}]", " {} "]),
)
def test_any_notation_gives_the_same_box(box, label, separator, template):
    text = (label and f"{label} =") + template.format(separator.join(map(str, box)))
    assert parse_boxes([text], None) == ([box], [label])


def test_a_valid_box_is_tracked(clip):
    assert count_tracked_frames(clip, BOX_OPTION) == 1


@given(mutate_text(BOX_OPTION))
def test_mutated_boxes_are_tracked_or_rejected(clip, text):
    assert try_parse(lambda: count_tracked_frames(clip, text), "box", "label") in (1, None)
