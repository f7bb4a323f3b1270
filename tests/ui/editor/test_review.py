"""Reviewing proposed returns, and starting a track at a frame."""

import pytest
from playwright.sync_api import expect

from mstrack import annotate_video, track_video
from mstrack.annotation.filling import fill
from tests.annotation.helpers import get_states
from tests.synthetic import RETURNING_PATH, draw_paths, encode_video
from tests.ui.editor.helpers import list_keyframes, save_with_key, seek_with_key, wait_until_saved


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return encode_video(tmp_path_factory.mktemp("review") / "clip.mp4", draw_paths(RETURNING_PATH))


def open_track(project, request, frame):
    """Fill a track from one keyframe, and then open the page, so that the track is selected."""
    project.add_track("fish", frame, RETURNING_PATH[frame])
    fill(project)
    return request.getfixturevalue("page")


@pytest.mark.parametrize(("key", "expected_state"), [("k", "tracked"), ("h", "hidden")])
def test_one_key_accepts_or_rejects_a_return(project, request, key, expected_state):
    page = open_track(project, request, 0)
    seek_with_key(page, "d", project.doubtful()[0].frame)
    expect(page.locator(".label")).to_have_text("fish 1?")
    expect(page.locator("#hint")).to_contain_text("Is this fish 1 again?")
    save_with_key(page, key)
    expect(page.locator(".box.lost")).to_have_count(0)
    assert get_states(project, 1, range(90, 110)) - {"keyframe"} == {expected_state}
    assert get_states(project, 1, range(25, 67)) == {"hidden"}


def test_starts_here_hides_the_earlier_frames(project, request):
    page = open_track(project, request, 15)
    seek_with_key(page, "Shift+ArrowRight", 10)
    page.get_by_role("button", name="Starts here").click()
    wait_until_saved(page)
    assert [(frame, bool(box)) for _, frame, box in list_keyframes(project)] == [(0, False), (10, True), (15, True)]
    assert get_states(project, 1, range(10)) == {"hidden"}
    seek_with_key(page, "ArrowLeft", 9)
    expect(page.get_by_role("button", name="Starts here")).to_be_disabled()
    seek_with_key(page, "Shift+ArrowRight", 19)
    page.keyboard.press("s")
    expect(page.locator("#notification")).to_contain_text("it has a keyframe in frame 10")
    save_with_key(page, "Control+z")
    assert len(project.keyframes()) == 1


def test_a_doubtful_imported_box_is_listed_for_review_and_one_key_keeps_it(project, clip, request, tmp_path):
    rows = [f"{frame},1,{','.join(map(str, RETURNING_PATH[frame]))},{0.3 if frame == 2 else 1}" for frame in range(4)]
    lines = ["state,frame,id,x,y,w,h,confidence", *(f"tracked,{row}" for row in rows), "hidden,4,1,,,,,"]
    (tmp_path / "tracks.csv").write_text("\n".join(lines))
    annotate_video(clip, project.path, tmp_path / "tracks.csv")
    page = request.getfixturevalue("page")
    seek_with_key(page, "d", 2)
    expect(page.locator("#track-list")).to_contain_text("30%")
    save_with_key(page, "k")
    expect(page.locator("#track-list")).to_contain_text("keyframe")
    assert ([row.confidence for row in project.rows(0, 4)], project.doubtful()) == ([1] * 4, [])


def test_two_keys_trim_a_track_from_detections(project, clip, request, tmp_path):
    boxes = iter(RETURNING_PATH)
    track_video(clip, detector=lambda _: [next(boxes)], detect_every=1, end=15, out=tmp_path / "tracks.csv")
    annotate_video(clip, project.path, tmp_path / "tracks.csv")
    page = request.getfixturevalue("page")
    seek_with_key(page, "ArrowRight", 1)
    save_with_key(page, "s")
    seek_with_key(page, "Shift+ArrowRight", 11)
    save_with_key(page, "h")
    assert [row.frame for row in project.rows() if row.state == "keyframe"] == list(range(1, 11))
    save_with_key(page, "Control+z")
    assert [row.frame for row in project.rows() if row.state == "keyframe"] == list(range(1, 15))
