"""Labels, selection and scrolling with many tracks."""

import itertools

import pytest
from playwright.sync_api import expect

from mstrack.annotation.filling import fill
from mstrack.annotation.keyframes import LOST, Keyframe
from tests.ui.editor.helpers import (
    click_image,
    drag_mouse,
    expect_frame,
    expect_selection,
    list_keyframes,
    seek_with_key,
    wait_until_saved,
)

LONG_LABEL = "pedestrian with a dark coat and a backpack, walking to the left"
CROWD_BOXES = [(100 + 4 * index, 80 + 10 * (index % 3), 20, 50) for index in range(30)]
CORNER_BOXES = [(-5, -5, 30, 30), (300, -5, 30, 30), (-5, 220, 30, 30), (300, 220, 30, 30), (0, 0, 320, 240)]
SMALL_WINDOW = {"width": 720, "height": 520}


@pytest.fixture
def open_tracks(project, request):
    """A function that opens a page with one track for each box. They are visible only in frame 0."""

    def open_boxes(boxes, label="person"):
        project.import_keyframes(
            Keyframe(frame, track_id, label, value)
            for track_id, box in enumerate(boxes, 1)
            for frame, value in enumerate([box, None])
        )
        fill(project)
        return request.getfixturevalue("page")

    return open_boxes


def get_edges(page, selector):
    """Return the (left, top, right, bottom) of each element, after the page has handled any resize."""
    page.evaluate("new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve)))")
    script = "(all) => all.map((each) => each.getBoundingClientRect()).map((r) => [r.left, r.top, r.right, r.bottom])"
    return page.locator(selector).evaluate_all(script)


def compute_gap(first, second):
    """Return the larger of the horizontal and vertical gaps, which is negative if the rectangles overlap."""
    return max(first[0] - second[2], second[0] - first[2], first[1] - second[3], second[1] - first[3])


def is_inside(inner, outer):
    return all(inner[axis] >= outer[axis] - 0.5 and inner[axis + 2] <= outer[axis + 2] + 0.5 for axis in (0, 1))


def assert_labels_readable(page, expected_ids):
    (stage,), (hint,), labels = (get_edges(page, selector) for selector in ("#stage", "#hint", ".label"))
    assert sorted(map(int, page.locator(".label strong").all_inner_texts())) == list(expected_ids)
    assert all(is_inside(label, stage) for label in labels)
    assert all(map(is_inside, get_edges(page, ".label strong"), labels, strict=True))
    assert all(compute_gap(*pair) >= 0 for pair in itertools.combinations([hint, *labels], 2))


@pytest.mark.parametrize(
    "boxes", [CROWD_BOXES[:5], CROWD_BOXES, CORNER_BOXES, CROWD_BOXES[:1] * 12], ids=["5", "30", "corners", "identical"]
)
def test_labels_are_apart_in_view_and_keep_their_number(open_tracks, boxes):
    page = open_tracks(boxes, LONG_LABEL)
    assert_labels_readable(page, range(1, len(boxes) + 1))
    page.set_viewport_size(SMALL_WINDOW)
    assert_labels_readable(page, range(1, len(boxes) + 1))
    expect(page.locator(".label.selected bdi")).to_be_visible()
    expect(page.locator("#hint")).to_contain_text("… 1 to set a keyframe")
    assert all(is_inside(control, (0, 0, 720, 520)) for control in get_edges(page, "header button, footer button"))


def test_a_leader_line_connects_each_label_to_its_box(open_tracks):
    page = open_tracks(CROWD_BOXES)
    lines, labels, boxes = (get_edges(page, selector) for selector in ("#leader-lines path", ".label", ".box"))
    for line, label, box in zip(lines, labels, boxes, strict=True):
        assert max(compute_gap(line, label), compute_gap(line, box)) < 1


def test_labels_follow_zooming_and_panning(open_tracks):
    page = open_tracks([(60, 60, 200, 120), (0, 0, 10, 10)])
    for _ in range(4):
        page.keyboard.press("+")
    assert_labels_readable(page, [1])
    page.keyboard.press("f")
    drag_mouse(page, (280, 200), (140, 120), "right")
    assert_labels_readable(page, [1])


def test_badges_keep_their_number_and_are_limited(project, open_tracks):
    page = open_tracks(CROWD_BOXES, LONG_LABEL)
    project.database.set_values({(track_id, 1): LOST for track_id in project.tracks()})
    fill(project)
    page.keyboard.press("Shift+T")
    seek_with_key(page, "ArrowRight", 1)
    expected_texts = [f"{LONG_LABEL[:23]}… {track_id}: lost" for track_id in (30, 1, 2, 3)]
    expect(page.locator("#badges li")).to_have_text([*expected_texts, "26 more lost"])


def test_repeated_clicks_reach_each_box_and_a_drag_moves_the_selected_one(project, open_tracks):
    page = open_tracks([(250, 20, 20, 20), (40, 40, 150, 150), (80, 80, 40, 40), (80, 80, 40, 40)])
    revision = project.revision
    for expected_id in 3, 4, 2, 3, 4:
        click_image(page, 100, 100)
        expect_selection(page, expected_id)
    assert project.revision == revision
    drag_mouse(page, (100, 100), (110, 105))
    wait_until_saved(page)
    assert list_keyframes(project)[2:4] == [(3, 0, (80, 80, 40, 40)), (4, 0, (90, 85, 40, 40))]


def test_a_click_on_a_label_selects_its_track(open_tracks):
    page = open_tracks(CROWD_BOXES[:5])
    page.locator(".label", has_text="person 4").click()
    expect_selection(page, 4)


def test_the_list_and_the_timeline_scroll_to_the_selected_track(open_tracks):
    page = open_tracks(CROWD_BOXES)
    timeline = page.locator("#timeline")
    for key, expected_id, lane_y in ("Shift+T", 30, timeline.bounding_box()["height"] - 11), ("t", 1, 31):
        page.keyboard.press(key)
        expect_selection(page, expected_id)
        expect(page.locator("#track-list .selected")).to_be_in_viewport(ratio=0.95)
        page.keyboard.press("n")
        timeline.click(position={"x": 40, "y": lane_y})
        expect_selection(page, expected_id)


def test_manual_scrolling_is_kept_and_the_ruler_selects_no_track(open_tracks):
    page = open_tracks(CROWD_BOXES)
    scrollers = page.locator("#track-list, #lanes")
    scrollers.evaluate_all("(all) => all.forEach((each) => (each.scrollTop = 220))")
    timeline = page.locator("#timeline")
    timeline.click(position={"x": timeline.bounding_box()["width"] * 0.6, "y": 8})
    expect_frame(page, 22)
    expect_selection(page, 1)
    assert scrollers.evaluate_all("(all) => all.map((each) => each.scrollTop)") == [220, 220]


def test_typed_digits_select_exactly_that_track_to_join(open_tracks):
    page = open_tracks(CROWD_BOXES)
    for digits, expected_value in ("11", "11"), ("2", "2"), ("1", ""), ("31", ""), ("314", "4"):
        page.keyboard.type(f"j{digits}")
        expect(page.get_by_role("listbox")).to_have_value(expected_value)
        page.keyboard.press("Escape")


def test_a_reload_keeps_the_frame_and_the_selection(project, open_tracks):
    page = open_tracks(CROWD_BOXES)
    page.keyboard.press("Shift+T")
    seek_with_key(page, "Shift+ArrowRight", 10)
    page.reload()
    expect(page.locator("#timestamp")).not_to_contain_text("0:00.000")
    expect_frame(page, 10)
    expect_selection(page, 30)
    expect(page.locator("#track-list .selected")).to_be_in_viewport(ratio=0.95)
    project.remove_track(30)
    page.reload()
    expect(page.locator("#hint")).to_contain_text("start a new track")


def test_hundreds_of_boxes_have_labels_when_zoomed_and_lanes_when_scrolled(open_tracks):
    page = open_tracks([(16 * column, 20 * row, 8, 8) for row in range(12) for column in range(20)])
    expect(page.locator(".box")).to_have_count(240)
    assert_labels_readable(page, [1])
    with page.expect_response(lambda response: "first_lane=2" in response.url) as response:
        page.keyboard.press("Shift+T")
    assert "240" in response.value.json()
    assert "1" not in response.value.json()
    for _ in range(4):
        page.keyboard.press("+")
    assert page.locator(".label").count() > 10
