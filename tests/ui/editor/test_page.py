"""Playback, drawing, adjusting and the save status, in one tab."""

import numpy as np
import pytest
from playwright.sync_api import expect

from mstrack.annotation.filling import fill
from mstrack.ui.editor import filler
from tests.synthetic import read_frame_number
from tests.ui.editor.helpers import (
    BOX,
    WIDTH,
    click_image,
    convert_to_screen,
    delay_requests,
    drag_mouse,
    expect_frame,
    list_keyframes,
    save_with_key,
    seek_with_key,
    start_drag,
    type_label,
    wait_until_saved,
)


def read_displayed_index(page):
    script = f"[...document.getElementById('frame-image').getContext('2d').getImageData(0, 0, {WIDTH}, 9).data]"
    return read_frame_number(np.reshape(page.evaluate(script), (9, WIDTH, 4))[..., :3])


def test_stepping_scrubbing_and_playing_show_the_exact_frame(page):
    for key, frame in ("ArrowRight", 1), ("Shift+ArrowRight", 11), ("End", 39), ("ArrowLeft", 38), ("Home", 0):
        seek_with_key(page, key, frame)
        assert read_displayed_index(page) == frame
    timeline = page.locator("#timeline")
    timeline.click(position={"x": timeline.bounding_box()["width"] * 0.6, "y": 8})
    expect(page.locator("#frame-index")).to_have_value("22")
    assert read_displayed_index(page) == 22
    seek_with_key(page, "Space", 39)
    assert read_displayed_index(page) == 39
    expect(page.get_by_role("button", name="Play")).to_be_visible()


def test_a_box_drawn_after_zooming_and_panning_is_followed(project, page):
    before = page.locator("#frame-layer").bounding_box()
    page.mouse.move(*convert_to_screen(page, 80, 96))
    page.mouse.wheel(0, -300)
    page.wait_for_function("(w) => document.getElementById('frame-layer').clientWidth > 1.5 * w", arg=before["width"])
    x = page.locator("#frame-layer").bounding_box()["x"]
    drag_mouse(page, (80, 96), (100, 100), "right")
    assert page.locator("#frame-layer").bounding_box()["x"] > x + 50
    drag_mouse(page, (100, 112), (60, 80))
    wait_until_saved(page)
    assert project.keyframes()[0].box == pytest.approx(BOX, abs=0.5)
    seek_with_key(page, "f", 0)
    seek_with_key(page, "End", 39)
    shown = page.locator(".box.tracked").bounding_box()
    assert (shown["x"], shown["y"]) == pytest.approx(convert_to_screen(page, 60 + 39 * 2.5, 80 + 39 * 1.25), abs=12)


def test_adjusting_hiding_deleting_and_undoing(filled_project, page):
    click_image(page, 80, 96)
    drag_mouse(page, (80, 96), (84, 98))
    wait_until_saved(page)
    drag_mouse(page, (104, 114), (110, 120))
    wait_until_saved(page)
    assert list_keyframes(filled_project) == [(1, 0, (64, 82, 46, 38))]
    seek_with_key(page, "Shift+ArrowRight", 10)
    save_with_key(page, "h")
    assert list_keyframes(filled_project)[1:] == [(1, 10, None)]
    expect(page.locator(".box")).to_have_count(0)
    seek_with_key(page, "ArrowUp", 0)
    seek_with_key(page, "ArrowDown", 10)
    for key, count in ("Delete", 1), ("Control+z", 2), ("Control+Shift+Z", 1), ("k", 2):
        save_with_key(page, key)
        assert len(list_keyframes(filled_project)) == count
    expect(page.locator(".box.keyframe")).to_have_count(1)


def test_tracks_are_added_renamed_and_removed_and_labels_stay_text(filled_project, page):
    label = '<b>"hd" & ü</b>'
    page.get_by_role("button", name="New track").click()
    drag_mouse(page, (200, 40), (240, 70))
    wait_until_saved(page)
    page.get_by_label("Label of track 2").click()
    page.keyboard.press("Control+a")
    page.keyboard.type(label)
    save_with_key(page, "Enter")
    assert filled_project.tracks() == {1: "fish", 2: label}
    assert len(filled_project.keyframes()) == 2
    expect(page.locator(".label.selected")).to_have_text(f"{label} 2")
    expect(page.locator("b")).to_have_count(0)
    page.get_by_label("Remove track 1").click()
    wait_until_saved(page)
    assert filled_project.tracks() == {2: label}


def test_d_goes_to_the_most_doubtful_frame(filled_project, page):
    drag_mouse(page, (80, 96), (260, 200))
    wait_until_saved(page)
    filled_project.set_keyframe(1, 39, BOX)
    fill(filled_project)
    seek_with_key(page, "d", filled_project.doubtful()[0].frame)
    assert read_displayed_index(page) > 0


def test_a_failure_to_fill_is_shown_and_can_be_retried(project, page, monkeypatch):
    def fail(*_, **__):
        raise OSError("the disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(filler.FillScheduler, "fill_pending_spans", fail)
        drag_mouse(page, (60, 80), (100, 112))
        expect(page.locator("#status")).to_have_text("Filling failed: the disk is full")
    page.get_by_role("button", name="Try again").click()
    wait_until_saved(page)
    assert project.pending() == 0


@pytest.mark.parametrize("method", ["button", "key", "enter", "typing", "key_in_select"])
def test_a_new_track_can_start_inside_another_box(filled_project, page, method):
    label_input = page.get_by_label("Label of the next new track")
    match method:
        case "button":
            page.get_by_role("button", name="New track").click()
        case "key":
            page.keyboard.press("n")
        case "enter":
            label_input.press("Enter")
        case "typing":
            label_input.press("End")
            page.keyboard.type(" ")
        case "key_in_select":
            page.get_by_label("Export format").press("n")
    drag_mouse(page, (80, 96), (130, 140))
    wait_until_saved(page)
    assert list_keyframes(filled_project) == [(1, 0, BOX), (2, 0, (80, 96, 50, 44))]
    assert filled_project.tracks() == {1: "fish", 2: "object"}


def test_a_click_selects_a_box_in_new_track_mode(filled_project, page):
    page.keyboard.press("n")
    expect(page.locator(".box.selected")).to_have_count(0)
    click_image(page, 80, 96)
    expect(page.locator(".label.selected")).to_have_text("fish 1")
    assert list_keyframes(filled_project) == [(1, 0, BOX)]


@pytest.mark.parametrize("timing", ["during_drag", "before_response", "before_next_drag"])
def test_n_applies_while_the_previous_track_is_being_created(project, page, timing):
    with delay_requests(page):
        start_drag(page, (60, 80), (100, 112))
        if timing == "during_drag":
            page.keyboard.press("n")
        page.mouse.up()
        if timing != "during_drag":
            page.keyboard.press("n")
        if timing == "before_next_drag":
            drag_mouse(page, (200, 40), (240, 70))
    if timing != "before_next_drag":
        wait_until_saved(page)
        drag_mouse(page, (200, 40), (240, 70))
    wait_until_saved(page)
    assert list_keyframes(project) == [(1, 0, BOX), (2, 0, (200, 40, 40, 30))]


def test_quick_successive_edits_build_on_each_other(project, page):
    with delay_requests(page):
        drag_mouse(page, (50, 70), (90, 102))
        drag_mouse(page, (70, 86), (76, 90))
        drag_mouse(page, (76, 90), (80, 96))
        seek_with_key(page, "Shift+ArrowRight", 10)
        page.keyboard.press("h")
        seek_with_key(page, "Shift+ArrowRight", 20)
        for key in "h", "Control+z":
            page.keyboard.press(key)
        assert project.tracks() == {}
    wait_until_saved(page)
    assert list_keyframes(project) == [(1, 0, BOX), (1, 10, None)]


def test_k_does_not_replace_a_box_that_is_being_saved(filled_project, page):
    seek_with_key(page, "Shift+ArrowRight", 10)
    with delay_requests(page):
        drag_mouse(page, (200, 40), (240, 70))
        page.keyboard.press("k")
    wait_until_saved(page)
    assert list_keyframes(filled_project)[1:] == [(1, 10, (200, 40, 40, 30))]


def test_a_double_click_removes_one_track(filled_project, url, open_page):
    filled_project.add_track("crab", 0, (200, 40, 40, 30))
    page = open_page(url)
    page.get_by_label("Remove track 1").click()
    wait_until_saved(page)
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    wait_until_saved(page)
    assert filled_project.tracks() == {2: "crab"}
    page.keyboard.press("t")
    save_with_key(page, "Shift+Delete")
    assert filled_project.tracks() == {}


def test_tab_moves_to_the_next_label_and_keeps_the_focus(filled_project, url, open_page):
    filled_project.add_track("crab", 0, (200, 40, 40, 30))
    keyframes = list_keyframes(filled_project)
    page = open_page(url)
    type_label(page, 1, "shark")
    with delay_requests(page):
        page.keyboard.press("Tab")
        page.keyboard.type("her")
    expect(page.locator(".label", has_text="1")).to_have_text("shark 1")
    page.keyboard.type("mit hank")
    save_with_key(page, "Enter")
    assert filled_project.tracks() == {1: "shark", 2: "hermit hank"}
    assert list_keyframes(filled_project) == keyframes


@pytest.mark.parametrize(
    ("text", "key", "expected"),
    [(" walker ", "Enter", "walker"), ("fish ", "Enter", "fish"), ("eel", "Escape", "fish")],
)
def test_the_list_shows_the_stored_label(filled_project, page, text, key, expected):
    type_label(page, 1, text)
    save_with_key(page, key)
    expect(page.get_by_label("Label of track 1")).to_have_value(expected)
    assert filled_project.tracks() == {1: expected}


def assert_closing_prompts(page):
    with page.expect_event("dialog") as dialog:
        page.close(run_before_unload=True)
    assert dialog.value.type == "beforeunload"
    dialog.value.dismiss()


def test_a_hanging_edit_is_not_reported_as_saved(filled_project, page):
    with delay_requests(page):
        drag_mouse(page, (200, 40), (240, 70))
        assert page.locator("#status").inner_text() != "Saved"
        expect(page.locator("#status")).to_have_text("Not saved yet: the server is not responding")
        assert_closing_prompts(page)
    wait_until_saved(page)
    assert list_keyframes(filled_project) == [(1, 0, (200, 40, 40, 30))]
    with page.expect_event("close"):
        page.on("dialog", lambda dialog: dialog.dismiss())
        page.close(run_before_unload=True)


def test_a_hanging_poll_is_reported(page):
    with delay_requests(page, "**/api/status"):
        expect(page.locator("#status")).to_have_text("The server is not responding")
    wait_until_saved(page)


def test_an_uncommitted_label_is_not_reported_as_saved(filled_project, page):
    type_label(page, 1, "eel")
    expect(page.locator("#status")).to_have_text("Label not saved: press Enter")
    assert_closing_prompts(page)
    save_with_key(page, "Enter")
    assert filled_project.tracks() == {1: "eel"}


def test_lost_and_hidden_frames_are_displayed_differently(filled_project, url, open_page):
    filled_project.set_keyframe(1, 30, None)
    fill(filled_project)
    with filled_project.database.transaction() as connection:
        connection.execute("UPDATE boxes SET state = 'lost' WHERE frame BETWEEN 10 AND 19")
    page = open_page(url)
    for key, frame, row_state in ("Shift+ArrowRight", 10, "lost"), ("End", 39, "hidden"):
        seek_with_key(page, key, frame)
        expect(page.locator("#badges li")).to_have_text([f"fish 1: {row_state}"])
        expect(page.locator("#track-list small")).to_have_text(row_state)
        expect(page.locator(".box")).to_have_count(0)
        page.wait_for_function(
            """([frame, rowState]) => {
                const canvas = document.getElementById("timeline");
                const x = 110 + ((frame + 0.5) / 40) * (canvas.width - 118);
                const [red, green, blue] = canvas.getContext("2d").getImageData(x, 30, 1, 1).data;
                const legend = getComputedStyle(document.querySelector(`.legend .${rowState}`));
                return legend.backgroundColor === `rgb(${red}, ${green}, ${blue})`;
            }""",
            arg=[frame, row_state],
        )


@pytest.mark.parametrize(
    ("key", "start", "button"),
    [
        ("f", (80, 96), "left"),
        ("f", (100, 112), "left"),
        ("f", (200, 40), "left"),
        ("n", (200, 40), "left"),
        ("f", (200, 40), "right"),
    ],
    ids=["move", "resize", "redraw", "new_track", "pan"],
)
def test_escape_cancels_a_drag(filled_project, page, key, start, button):
    revision, bounds = filled_project.revision, page.locator(".box").bounding_box()
    page.keyboard.press(key)
    start_drag(page, start, (150, 150), button)
    assert page.locator(".box").last.bounding_box() != bounds
    page.keyboard.press("Escape")
    page.mouse.move(*convert_to_screen(page, 160, 160))
    page.mouse.up(button=button)
    wait_until_saved(page)
    assert (filled_project.revision, page.locator(".box").bounding_box()) == (revision, bounds)
    expect(page.get_by_role("button", name="New track")).to_have_attribute("aria-pressed", str(key == "n").lower())


def test_escape_cancels_scrubbing_and_typing(page):
    bounds = page.locator("#timeline").bounding_box()
    page.mouse.move(bounds["x"] + bounds["width"] * 0.6, bounds["y"] + 8)
    page.mouse.down()
    expect_frame(page, 22)
    seek_with_key(page, "Escape", 0)
    page.mouse.up()
    for selector, expected_value in ("#frame-index", "0"), ("#new-track-label", "object"):
        page.locator(selector).press_sequentially("12")
        page.keyboard.press("Escape")
        expect(page.locator(selector)).to_have_value(expected_value)
    seek_with_key(page, "ArrowRight", 1)


def test_actions_without_an_effect_are_disabled_and_look_so(filled_project, url, open_page):
    filled_project.set_keyframe(1, 10, None)
    page = open_page(url)
    names = ["Previous frame", "Next frame", "Previous keyframe", "Next keyframe", "Keep", "Delete keyframe"]
    for key, frame, disabled_names in [
        ("Home", 0, ["Previous frame", "Previous keyframe", "Keep"]),
        ("ArrowRight", 1, ["Delete keyframe"]),
        ("ArrowDown", 10, ["Next keyframe", "Keep"]),
        ("End", 39, ["Next frame", "Next keyframe", "Keep", "Delete keyframe"]),
    ]:
        seek_with_key(page, key, frame)
        for name in names:
            button = page.get_by_role("button", name=name, exact=True)
            expect(button).to_be_enabled(enabled=name not in disabled_names)
            expect(button).to_have_css("opacity", "0.35" if name in disabled_names else "1")
    expect(page.locator("kbd").get_by_text("K", exact=True)).to_have_css("opacity", "0.35")
    save_with_key(page, "Shift+Delete")
    expect(page.get_by_role("button", name="Export")).to_have_css("background-color", "rgba(0, 0, 0, 0)")
