import shutil

import pytest
from playwright.sync_api import sync_playwright

from mstrack.annotation.filling import fill
from mstrack.annotation.project import Project
from tests.synthetic import encode_video, make_linear_motion_clip, make_numbered_frame
from tests.ui.editor.helpers import BOX, FRAME_COUNT, WIDTH, expect_frame, run_server, wait_until_saved


@pytest.fixture(scope="package")
def clip(tmp_path_factory):
    images, _ = make_linear_motion_clip(FRAME_COUNT, BOX)
    for index, image in enumerate(images):
        image[:16] = make_numbered_frame(index, (WIDTH, 240))[:16]
    return encode_video(tmp_path_factory.mktemp("editor") / "clip.mp4", images)


@pytest.fixture
def project(clip, tmp_path):
    with Project(tmp_path / "work.mstrack", clip) as opened:
        yield opened


@pytest.fixture
def filled_project(project):
    project.add_track("fish", 0, BOX)
    fill(project)
    return project


@pytest.fixture
def url(project):
    with run_server(project) as editor:
        yield editor.url


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])


@pytest.fixture
def open_page(browser):
    """A function that opens a tab. A script or server error, or a request to another address, fails the test."""
    errors = []

    def open_url(url):
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: request.url.startswith(url) or errors.append(request.url))
        page.on("response", lambda response: response.status < 500 or errors.append(response.url))
        page.goto(url)
        expect_frame(page, 0)
        wait_until_saved(page)
        page.evaluate("import('./polling.js').then((polling) => polling.refreshStatus())")
        return page

    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        yield open_url
    assert not errors


@pytest.fixture
def page(url, open_page):
    return open_page(url)
