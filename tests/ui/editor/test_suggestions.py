"""Click-to-select."""

import pytest
from playwright.sync_api import expect

from mstrack.core.boxes import compute_iou
from tests.ui.editor.helpers import (
    BOX,
    click_image,
    delay_requests,
    drag_mouse,
    expect_selection,
    list_keyframes,
    save_with_key,
    seek_with_key,
    wait_until_saved,
)

CENTER = (80, 96)
BOX_IN_FRAME_10, CENTER_IN_FRAME_10 = (85, 92.5, 40, 32), (105, 108)


def control_click(page, position):
    page.keyboard.down("Control")
    click_image(page, *position)
    page.keyboard.up("Control")


def request_suggestion(page, position):
    control_click(page, position)
    expect(page.locator(".box.suggested")).to_be_visible()


def test_a_suggestion_starts_a_track_only_when_it_is_kept(project, page):
    page.get_by_label("Label of the next new track").fill("fish")
    click_image(page, *CENTER)
    expect(page.locator(".box")).to_have_count(0)
    request_suggestion(page, CENTER)
    click_image(page, *CENTER)
    expect(page.locator(".label")).to_have_text("new track?")
    expect(page.locator("#outlines path")).to_have_count(1)
    expect(page.get_by_role("button", name="Starts here")).to_be_disabled()
    assert project.revision == 0
    save_with_key(page, "k")
    expect_selection(page, 1)
    (keyframe,) = project.keyframes()
    assert keyframe.label == "fish"
    assert compute_iou(keyframe.box, BOX) > 0.6


def test_a_suggestion_corrects_the_selected_track_inside_another_box(filled_project, url, open_page):
    filled_project.add_track("crab", 10, (70, 70, 80, 80))
    page = open_page(url)
    seek_with_key(page, "Shift+ArrowRight", 10)
    page.keyboard.press("t")
    request_suggestion(page, CENTER_IN_FRAME_10)
    expect(page.locator(".label.selected")).to_have_text("crab 2?")
    save_with_key(page, "k")
    assert len(filled_project.keyframes()) == 2
    assert compute_iou(filled_project.keyframes(2)[0].box, BOX_IN_FRAME_10) > 0.6


def test_adjusting_a_suggestion_keeps_it(project, page):
    with page.expect_response("**/object?*") as response:
        request_suggestion(page, CENTER)
    x, y, w, h = (response.value.json()[name] for name in "xywh")
    drag_mouse(page, CENTER, (90, 101))
    wait_until_saved(page)
    assert list_keyframes(project) == [(1, 0, (x + 10, y + 5, w, h))]


@pytest.mark.parametrize("key", ["Escape", "ArrowRight", "n"])
def test_a_suggestion_is_discarded(filled_project, page, key):
    request_suggestion(page, CENTER)
    page.keyboard.press(key)
    expect(page.locator(".box.suggested")).to_have_count(0)
    expect(page.locator(".label")).to_have_text("fish 1")
    assert list_keyframes(filled_project) == [(1, 0, BOX)]


def test_a_pending_suggestion_cannot_be_kept_and_can_be_canceled(filled_project, page):
    seek_with_key(page, "Shift+ArrowRight", 10)
    with page.expect_response("**/object?*") as response, delay_requests(page, "**/object?*"):
        control_click(page, CENTER_IN_FRAME_10)
        expect(page.locator("#hint")).to_have_text("Finding the object…")
        page.keyboard.press("k")
        page.keyboard.press("Escape")
    response.value.finished()
    page.evaluate("import('./polling.js').then((polling) => polling.refreshStatus())")
    expect(page.locator(".label")).to_have_text("fish 1")
    assert list_keyframes(filled_project) == [(1, 0, BOX)]
