"""Several tabs and servers on one project file."""

import pytest
from playwright.sync_api import expect

from mstrack.annotation.filling import fill
from mstrack.annotation.project import Project
from mstrack.ui.editor import filler
from tests.ui.editor.helpers import (
    BOX,
    delay_requests,
    drag_mouse,
    expect_frame,
    list_keyframes,
    run_server,
    save_with_key,
    seek_with_key,
    start_drag,
    type_label,
    wait_until_saved,
)


@pytest.fixture(params=["same_server", "second_server"])
def other_page(request, filled_project, url, open_page):
    if request.param == "same_server":
        yield open_page(url)
    else:
        with Project(filled_project.path) as second_project, run_server(second_project) as editor:
            yield (page := open_page(editor.url))
            page.close()  # before its server stops, which would fail a request in progress


def save_label(page, label):
    type_label(page, 1, label)
    save_with_key(page, "Enter")


def expect_stale_edit(page):
    expect(page.locator("#notification")).to_contain_text("Not saved: another tab or program has edited")
    expect(page.locator("#status")).to_have_text("An edit was not saved")


def answer_dialog(page, button_name):
    page.get_by_role("dialog").get_by_role("button", name=button_name).click()
    wait_until_saved(page)


def test_a_stale_edit_is_rejected_and_can_be_repeated(filled_project, page, other_page):
    with delay_requests(page, "**/api/status"):
        save_label(other_page, "eel")
        drag_mouse(page, (200, 40), (240, 70))
    expect_stale_edit(page)
    expect(page.locator(".label")).to_have_text("eel 1")
    assert list_keyframes(filled_project) == [(1, 0, BOX)]
    drag_mouse(page, (200, 40), (240, 70))
    wait_until_saved(page)
    assert list_keyframes(filled_project) == [(1, 0, (200, 40, 40, 30))]


def test_another_edit_is_displayed_only_together_with_its_rows(filled_project, page):
    with delay_requests(page, "**/api/frames/0"):
        with page.expect_request("**/api/frames/0"):
            filled_project.rename_track(1, "eel")
        assert page.locator(".label").text_content() == "fish 1"
    expect(page.locator(".label")).to_have_text("eel 1")
    save_with_key(page, "h")
    assert list_keyframes(filled_project) == [(1, 0, None)]


def test_a_drag_is_checked_against_the_revision_at_its_start(filled_project, page, other_page):
    start_drag(page, (80, 96), (90, 100))
    drag_mouse(other_page, (200, 40), (240, 70))
    save_label(other_page, "eel")
    expect(page.get_by_label("Label of track 1")).to_have_value("eel")
    page.mouse.up()
    expect_stale_edit(page)
    assert list_keyframes(filled_project) == [(1, 0, (200, 40, 40, 30))]


def test_a_rename_is_checked_against_the_revision_at_its_first_keystroke(filled_project, page, other_page):
    type_label(page, 1, "sha")
    save_label(other_page, "eel")
    expect(page.locator(".label")).to_have_text("eel 1")
    page.keyboard.type("rk")
    expect(page.get_by_label("Label of track 1")).to_have_value("shark")
    page.keyboard.press("Enter")
    expect_stale_edit(page)
    expect(page.get_by_label("Label of track 1")).to_have_value("eel")
    assert filled_project.tracks() == {1: "eel"}


def test_a_click_is_checked_against_the_revision_at_pointer_down(filled_project, page):
    page.get_by_label("Remove track 1").hover()
    page.mouse.down()
    filled_project.rename_track(1, "eel")
    expect(page.locator(".label")).to_have_text("eel 1")
    page.mouse.up()
    expect_stale_edit(page)
    assert filled_project.tracks() == {1: "eel"}


def test_a_label_keeps_the_focus_when_its_track_is_removed_elsewhere(filled_project, page):
    type_label(page, 1, "s")
    filled_project.remove_track(1)
    expect(page.locator("#track-list small")).to_have_text("removed")
    expect(page.get_by_label("Label of track 1")).to_be_focused()
    page.keyboard.press("Enter")
    expect_stale_edit(page)
    expect(page.locator("#track-list li")).to_have_count(0)


def test_undo_and_redo_name_the_edit_and_seek_to_it(filled_project, page):
    seek_with_key(page, "Shift+ArrowRight", 10)
    save_with_key(page, "h")
    summary = filled_project.describe_undo()
    for key, verb, keyframe_count in ("Control+z", "Undid", 1), ("Control+y", "Redid", 2):
        seek_with_key(page, "Home", 0)
        save_with_key(page, key)
        expect(page.locator("#notification")).to_have_text(f"{verb} {summary.text}.")
        expect_frame(page, 10)
        assert len(filled_project.keyframes()) == keyframe_count


def test_undoing_another_tabs_edit_needs_confirmation(filled_project, page, other_page):
    drag_mouse(page, (200, 40), (240, 70))
    save_label(page, "shark")
    expect(other_page.locator(".label")).to_have_text("shark 1")
    save_label(other_page, "eel")
    expect(page.locator(".label")).to_have_text("eel 1")
    for _ in range(3):
        page.keyboard.press("Control+z")
    expect(page.get_by_role("dialog")).to_contain_text(f"Undo {filled_project.describe_undo().text}?")
    save_with_key(page, "Enter")  # Cancel is the default button
    assert filled_project.tracks() == {1: "eel"}
    page.keyboard.press("Control+z")
    answer_dialog(page, "Undo")
    assert filled_project.tracks() == {1: "shark"}
    assert list_keyframes(filled_project) == [(1, 0, (200, 40, 40, 30))]


def test_repeated_undo_stops_at_the_first_edit_of_another_tab(filled_project, page, other_page):
    save_label(other_page, "eel")
    expect(page.locator(".label")).to_have_text("eel 1")
    save_with_key(page, "h")
    save_with_key(page, "h")  # changes nothing, so it has no history entry
    with delay_requests(page):
        for _ in range(4):
            page.keyboard.press("Control+z")
    answer_dialog(page, "Cancel")
    assert (filled_project.tracks(), list_keyframes(filled_project)) == ({1: "eel"}, [(1, 0, BOX)])


def test_undo_in_a_stale_tab_is_rejected(filled_project, page):
    save_label(page, "shark")
    with delay_requests(page, "**/api/status"):
        filled_project.rename_track(1, "eel")
        page.keyboard.press("Control+z")
    expect_stale_edit(page)
    assert filled_project.tracks() == {1: "eel"}


def test_a_confirmation_covers_only_the_edit_that_it_names(filled_project, page):
    page.keyboard.press("Control+z")
    expect(page.get_by_role("dialog")).to_be_visible()
    filled_project.rename_track(1, "eel")
    expect(page.locator(".label")).to_have_text("eel 1")
    page.get_by_role("dialog").get_by_role("button", name="Undo").click()
    expect_stale_edit(page)
    assert filled_project.tracks() == {1: "eel"}


def test_every_edit_can_be_undone_after_a_restart(filled_project, open_page):
    with run_server(filled_project) as editor:
        page = open_page(editor.url)
        save_label(page, "eel")
        page.close()
    with Project(filled_project.path) as reopened, run_server(reopened) as editor:
        page = open_page(editor.url)
        for expected_tracks in {1: "fish"}, {}:
            page.keyboard.press("Control+z")
            answer_dialog(page, "Undo")
            assert reopened.tracks() == expected_tracks


def test_spans_that_another_process_leaves_pending_are_filled(project, page):
    with Project(project.path) as second_project:
        second_project.add_track("fish", 5, BOX)
    expect(page.locator(".label")).to_have_text("fish 1")
    wait_until_saved(page)
    assert project.pending() == 0


def test_a_fill_by_another_process_is_displayed(project, open_page, monkeypatch):
    project.add_track("fish", 5, BOX)
    monkeypatch.setattr(filler.BackgroundFiller, "_try_fill", lambda _: None)
    with run_server(project) as editor, Project(project.path) as second_project:
        page = open_page(editor.url)
        expect(page.locator("#track-list small")).to_have_text("no box")
        fill(second_project)
        expect(page.locator(".label")).to_have_text("fish 1")
