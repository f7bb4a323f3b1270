"""The outlines of masks on the stage."""

import pytest
from playwright.sync_api import expect

from mstrack.annotation.filling import fill
from tests.ui.editor.helpers import convert_to_screen, expect_frame, save_with_key, seek_with_key, wait_until_saved


@pytest.fixture
def masked_page(filled_project, request):
    filled_project.enable_masks()
    fill(filled_project)
    return request.getfixturevalue("page")


def test_each_frame_is_played_with_the_outline_of_its_mask(filled_project, masked_page):
    page = masked_page
    page.evaluate(
        """async () => {
            const { addStateListener, state } = await import("./state.js");
            window.outlineBounds = {};
            addStateListener(() => {
                const { x, y, width, height } = document.querySelector("#outlines path").getBBox();
                outlineBounds[state.frame] = [x, y, width, height];
            });
        }"""
    )
    seek_with_key(page, "Space", 39)
    boxes = {str(frame): mask.box for frame, _, mask in filled_project.masks()}
    assert page.evaluate("outlineBounds") == {frame: pytest.approx(box, abs=1) for frame, box in boxes.items()}
    page.keyboard.press("+")
    bounds = page.evaluate("document.querySelector('#outlines path').getBoundingClientRect()")
    assert (bounds["x"], bounds["y"]) == pytest.approx(convert_to_screen(page, *boxes["39"][:2]), abs=4)


def test_outlines_are_toggled_and_a_hidden_object_has_none(masked_page):
    page, outlines = masked_page, masked_page.locator("#outlines path")
    expect(outlines).to_have_count(1)
    page.keyboard.press("o")
    seek_with_key(page, "ArrowRight", 1)
    page.reload()
    expect_frame(page, 1)
    expect(page.locator(".box")).to_have_count(1)
    expect(outlines).to_have_count(0)
    page.get_by_role("button", name="Outlines", pressed=False).click()
    expect(outlines).to_have_count(1)
    save_with_key(page, "h")
    expect(outlines).to_have_count(0)


def test_masks_are_enabled_after_a_confirmation_and_undo_skips_that(filled_project, page):
    seek_with_key(page, "End", 39)
    save_with_key(page, "k")
    for button_name, expected_count in ("Cancel", 0), ("Compute masks", 1):
        page.keyboard.press("o")
        page.get_by_role("dialog").get_by_role("button", name=button_name).click()
        expect(page.locator("#outlines path")).to_have_count(expected_count)
        wait_until_saved(page)
        assert filled_project.has_masks == bool(expected_count)
    save_with_key(page, "Control+z")
    assert (len(filled_project.keyframes()), filled_project.has_masks) == (1, True)


def test_a_dialog_that_reopens_at_once_is_not_cancelled_by_its_last_close_event(filled_project, page):
    page.keyboard.press("o")
    cancel_and_reopen = """async (button) => {
        button.click();
        await Promise.resolve();
        document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "o", code: "KeyO", bubbles: true }));
    }"""
    page.get_by_role("dialog").get_by_role("button", name="Cancel").evaluate(cancel_and_reopen)
    page.get_by_role("dialog").get_by_role("button", name="Compute masks").click()
    expect(page.locator("#outlines path")).to_have_count(1)
