"""Splitting and joining tracks."""

import pytest
from playwright.sync_api import expect

from mstrack.annotation.filling import fill
from mstrack.annotation.keyframes import Keyframe
from mstrack.ui.editor import filler
from tests.ui.editor.helpers import (
    BOX,
    FRAME_COUNT,
    delay_requests,
    drag_mouse,
    expect_selection,
    save_with_key,
    seek_with_key,
    wait_until_saved,
)

SWAP_FRAME = 10
UPPER_BOX, LOWER_BOX = (200, 30, 40, 30), (200, 150, 40, 30)


@pytest.fixture
def swapped_page(project, request):
    """Tracks 1 and 2 exchange their boxes in SWAP_FRAME."""
    project.import_keyframes(
        Keyframe(frame, track_id, label, UPPER_BOX if (frame < SWAP_FRAME) == (track_id == 1) else LOWER_BOX)
        for track_id, label in [(1, "fish"), (2, "crab")]
        for frame in range(FRAME_COUNT)
    )
    fill(project)
    return request.getfixturevalue("page")


def list_boxes(project):
    return [(row.id, row.box) for row in project.rows() if row.state in ("keyframe", "tracked")]


def test_an_id_swap_is_repaired_and_each_step_is_undone(project, swapped_page):
    page, swapped_boxes = swapped_page, list_boxes(project)
    seek_with_key(page, "Shift+ArrowRight", SWAP_FRAME)
    save_with_key(page, "x")
    expect_selection(page, 3)
    page.locator(".label", has_text="crab 2").click()
    page.get_by_role("button", name="Split here").click()
    wait_until_saved(page)
    expect(page.locator(".label")).to_have_text(["crab 4", "fish 3"])

    page.keyboard.press("j")
    expect(page.get_by_role("dialog").get_by_role("option")).to_have_text(["1 fish", "2 crab", "3 fish"])
    page.keyboard.press("1")
    page.keyboard.press("Enter")
    expect(page.locator(".label")).to_have_text(["fish 1", "fish 3"])
    page.locator(".label", has_text="fish 3").click()
    page.get_by_role("button", name="Join with…").click()
    page.get_by_role("option", name="2 crab").dblclick()
    expect(page.locator(".label")).to_have_text(["crab 2", "fish 1"])
    wait_until_saved(page)
    assert project.tracks() == {1: "fish", 2: "crab"}
    assert list_boxes(project) == [(1, UPPER_BOX), (2, LOWER_BOX)] * FRAME_COUNT

    for expected_ids in [1, 2, 3], [1, 2, 3, 4], [1, 2, 3], [1, 2]:
        save_with_key(page, "Control+z")
        assert list(project.tracks()) == expected_ids
    assert list_boxes(project) == swapped_boxes


def test_a_join_can_be_canceled_and_a_conflict_is_explained(project, swapped_page):
    page, revision = swapped_page, project.revision
    for last_key in "Escape", "Enter":
        page.keyboard.press("j")
        expect(page.get_by_role("button", name="Join", exact=True)).to_be_disabled()
        page.keyboard.press("2")
        page.keyboard.press(last_key)
        expect(page.get_by_role("dialog")).to_have_count(0)
    expect(page.locator("#notification")).to_contain_text("tracks 1 and 2 are on different objects")
    assert project.revision == revision


def test_a_refused_split_keeps_the_selection(filled_project, page):
    seek_with_key(page, "Shift+ArrowRight", 10)
    save_with_key(page, "h")
    page.keyboard.press("x")
    expect(page.locator("#notification")).to_contain_text("track 1 has no box from frame 10 on")
    expect_selection(page, 1)


def test_an_edit_that_follows_a_split_applies_to_the_new_track(filled_project, page):
    seek_with_key(page, "Shift+ArrowRight", 10)
    with delay_requests(page):
        page.keyboard.press("x")
        drag_mouse(page, (200, 30), (240, 60))
    wait_until_saved(page)
    assert filled_project.keyframes(2)[-1].box == pytest.approx(UPPER_BOX, abs=0.5)


def test_split_and_join_are_disabled_until_they_are_possible(filled_project, page, monkeypatch):
    split_button, join_button = (page.get_by_role("button", name=name) for name in ("Split here", "Join with…"))
    expect(split_button).to_be_disabled()
    seek_with_key(page, "ArrowRight", 1)
    expect(split_button).to_be_enabled()
    expect(join_button).to_be_disabled()
    monkeypatch.setattr(filler.BackgroundFiller, "_try_fill", lambda _: None)
    filled_project.add_track("crab", 0, BOX)
    join_button.click()
    expect(page.get_by_role("option", name="2 crab (filling)")).to_be_disabled()
    page.get_by_role("button", name="Cancel").click()
    page.keyboard.press("t")
    expect(split_button).to_be_disabled()
