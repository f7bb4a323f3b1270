"""Drives the editor with HTTP requests, and in Chromium with real mouse and key events."""

import http.client
import json
import threading
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

from playwright.sync_api import expect

from mstrack.ui.editor.server import open_editor

FRAME_COUNT, WIDTH = 40, 320
BOX = (60, 80, 40, 32)
expect.set_options(timeout=60_000)  # the first fill may have to compile the tracker


@contextmanager
def run_server(project):
    with open_editor(project) as editor:
        thread = threading.Thread(target=editor.serve_forever)
        thread.start()
        try:
            yield editor
        finally:
            editor.should_exit = True
            thread.join()


def send_request(url, path="", method="GET", body=None, **headers):
    address = urlsplit(url)
    with closing(http.client.HTTPConnection(address.netloc, timeout=60)) as connection:
        headers["Content-Type"] = "application/json"
        connection.request(method, address.path + path, body and json.dumps(body), headers)
        response = connection.getresponse()
        return response.status, response.read()


def list_keyframes(project):
    return [(track_id, frame, box and tuple(map(round, box))) for frame, track_id, _, box in project.keyframes()]


def convert_to_screen(page, x, y):
    bounds = page.locator("#frame-layer").bounding_box()
    return bounds["x"] + x * bounds["width"] / WIDTH, bounds["y"] + y * bounds["width"] / WIDTH


def start_drag(page, start, end, button="left"):
    page.mouse.move(*convert_to_screen(page, *start))
    page.mouse.down(button=button)
    page.mouse.move(*convert_to_screen(page, *end), steps=3)


def drag_mouse(page, start, end, button="left"):
    start_drag(page, start, end, button)
    page.mouse.up(button=button)


def wait_until_saved(page):
    expect(page.locator("#status")).to_have_text("Saved")


def expect_frame(page, frame):
    expect(page.locator("#frame-index")).to_have_value(str(frame))


def seek_with_key(page, key, expected_frame):
    page.keyboard.press(key)
    expect_frame(page, expected_frame)


def save_with_key(page, key):
    page.keyboard.press(key)
    wait_until_saved(page)


def type_label(page, track_id, label):
    """Select the track and replace its label, without committing it."""
    page.locator("#track-list li", has=page.get_by_label(f"Label of track {track_id}")).click(position={"x": 8, "y": 8})
    page.get_by_label(f"Label of track {track_id}").click()
    page.keyboard.press("Control+a")
    page.keyboard.type(label)


@contextmanager
def delay_requests(page, pattern="**/api/**?revision=*"):
    """Hold the page's matching requests, by default its edits, until the block ends."""
    routes, is_released = [], False
    page.route(pattern, lambda route: route.continue_() if is_released else routes.append(route))
    yield
    is_released = True
    for route in routes:
        route.continue_()


def click_image(page, x, y):
    page.mouse.click(*convert_to_screen(page, x, y))


def expect_selection(page, track_id):
    expect(page.locator("#track-list .selected input")).to_have_attribute("aria-label", f"Label of track {track_id}")
