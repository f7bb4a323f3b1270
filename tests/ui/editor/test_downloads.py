"""Exports from the editor."""

import csv
import json
import zipfile

import pytest
from playwright.sync_api import expect

from mstrack.annotation.formats.options import FORMATS
from mstrack.ui.editor.downloads import BOX_DOWNLOADS, MASK_DOWNLOADS
from tests.ui.editor.helpers import FRAME_COUNT, delay_requests


def download_export(page, format):
    page.get_by_label("Export format").select_option(format)
    with page.expect_download() as download:
        page.get_by_role("button", name="Export").click()
    return download.value


def read_csv_rows(download):
    return list(csv.DictReader(download.path().read_text("utf-8").splitlines()))


def test_every_box_format_downloads(filled_project, page):
    downloads = {format: download_export(page, format) for format in BOX_DOWNLOADS}
    suffixes = FORMATS | {"mot": ".zip", "yolo": ".zip"}
    for format, download in downloads.items():
        assert download.suggested_filename == f"work-{format}{suffixes[format]}"
        assert download.path().stat().st_size > 0
    assert len(read_csv_rows(downloads["csv"])) == FRAME_COUNT
    page.get_by_label("with images").check()
    with zipfile.ZipFile(download_export(page, "coco").path()) as archive:
        assert "coco.json" in archive.namelist()
        assert sum(name.endswith(".jpg") for name in archive.namelist()) == FRAME_COUNT


def read_archived_files(download, suffix):
    with zipfile.ZipFile(download.path()) as archive:
        return [archive.read(name) for name in archive.namelist() if name.endswith(suffix) and "/" in name]


def test_mask_formats_download_once_the_project_has_masks(filled_project, page):
    expect(page.locator("option", has_text="yolo-seg")).to_be_disabled()
    filled_project.enable_masks()
    expect(page.locator("option", has_text="yolo-seg")).to_be_enabled()
    downloads = {name: download_export(page, name) for name in MASK_DOWNLOADS}
    assert downloads["cvat-polygons"].suggested_filename == "work-cvat-polygons.xml"
    assert "<polygon " in downloads["cvat-polygons"].path().read_text("utf-8")
    annotations = json.loads(downloads["coco-segmentation"].path().read_bytes())["annotations"]
    assert [bool(annotation["segmentation"]) for annotation in annotations] == [True] * FRAME_COUNT
    assert [len(text.split()) for text in read_archived_files(downloads["yolo-obb"], ".txt")] == [9] * FRAME_COUNT
    assert [len(text.split()) > 5 for text in read_archived_files(downloads["yolo-seg"], ".txt")] == [
        True
    ] * FRAME_COUNT
    assert len(read_archived_files(downloads["png"], ".png")) == FRAME_COUNT


@pytest.mark.parametrize("images", [False, True])
def test_mot_downloads_as_the_archive_that_cvat_reads(filled_project, page, images):
    page.get_by_label("with images").set_checked(images)
    with zipfile.ZipFile(download_export(page, "mot").path()) as archive:
        assert len(archive.read("gt/gt.txt").splitlines()) == FRAME_COUNT
        assert archive.read("gt/labels.txt").split() == [b"fish"]
        assert sum(name.endswith(".jpg") for name in archive.namelist()) == FRAME_COUNT * images


def test_an_export_waits_for_queued_edits(filled_project, page):
    page.get_by_label("Export format").select_option("csv")
    with page.expect_download() as download, delay_requests(page):
        page.keyboard.press("h")
        page.get_by_role("button", name="Export").click()
        page.wait_for_timeout(300)
    assert {row["state"] for row in read_csv_rows(download.value)} == {"hidden"}


def test_export_warnings_are_shown_until_dismissed(filled_project, page):
    with filled_project.database.transaction() as connection:
        connection.execute("UPDATE boxes SET state = 'lost' WHERE frame BETWEEN 10 AND 16")
    download_export(page, "yolo")
    expect(page.locator("#export-warnings")).to_contain_text("7 of 40 frames were left out")
    expect(page.locator("#export-warnings")).not_to_contain_text("mstrack-")  # the temporary directory
    page.get_by_role("button", name="Dismiss").click()
    expect(page.locator("#export-warnings")).to_be_hidden()
