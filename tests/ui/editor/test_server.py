"""The editor's server, without a browser."""

import http.client
import signal
import socket
import subprocess
from contextlib import closing
from urllib.parse import urlsplit

import cv2
import numpy as np
import pytest

from mstrack.annotation.project import Project
from mstrack.ui.editor.jpeg_cache import LOOKBEHIND_COUNT, JpegCache
from mstrack.ui.editor.server import serve
from mstrack.ui.editor.timeline import HIDDEN_LEVEL, LOST_LEVEL, MAX_COLUMNS, summarize_track
from mstrack.video.sources import open_video
from tests.synthetic import make_command, read_frame_number
from tests.ui.editor.helpers import BOX, FRAME_COUNT, run_server, send_request


def decode_image(content):
    return cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR)


def test_only_the_editors_own_page_is_answered(filled_project, url):
    address = urlsplit(url)
    assert address.hostname == "127.0.0.1"
    for path in "", "api/status", "wrong/api/status", "%C3%BC/main.js":
        assert send_request(f"http://{address.netloc}/", path)[0] == 403
    assert send_request(url, "api/tracks/1?revision=1", "DELETE", Host="other.invalid")[0] == 403
    assert send_request(url, "api/tracks/1?revision=1", "DELETE", Origin="http://other.invalid")[0] == 403
    assert filled_project.tracks()
    assert send_request(url, "api/tracks/1?revision=1", "DELETE", Origin=f"http://{address.netloc}")[0] == 200
    assert not filled_project.tracks()


def test_bad_requests_are_refused_with_a_reason(filled_project, url):
    for path, method, body, reason in [
        ("frames/40/image", "GET", None, b"frames 0 to 39"),
        ("frames/-1", "GET", None, b"frames 0 to 39"),
        ("frames/40/object?x=1&y=1", "GET", None, b"frames 0 to 39"),
        ("frames/0/object?x=320&y=1", "GET", None, b"outside the 320 x 240 image"),
        ("frames/0/object?x=nan&y=1", "GET", None, b"NaN"),
        ("tracks/1/split/0?revision=1", "POST", None, b"no box before frame 0"),
        ("tracks/1/join/9?revision=1", "POST", None, b"no track 9"),
        ("tracks/9/keyframes/0?revision=1", "PUT", {"box": BOX}, b"no track 9"),
        ("tracks/1/keyframes/0?revision=1", "PUT", {"box": [0, 0, float("nan"), 5]}, b"finite"),
        ("tracks/1", "DELETE", None, b"revision"),
        ("exports", "POST", {"format": "pdf"}, b"choose from"),
        ("exports/absent.csv", "GET", None, b"no such export"),
    ]:
        status, content = send_request(url, f"api/{path}", method, body)
        assert status == 400
        assert reason in content
    assert [keyframe.box for keyframe in filled_project.keyframes()] == [BOX]


@pytest.mark.parametrize(
    ("order", "max_seek_count"),
    [(range(FRAME_COUNT), 1), (range(FRAME_COUNT)[::-1], 2 + FRAME_COUNT // LOOKBEHIND_COUNT)],
)
def test_stepping_seldom_seeks(clip, monkeypatch, order, max_seek_count):
    video, seeks = open_video(clip), []
    read = video.frames
    monkeypatch.setattr(video, "frames", lambda start: seeks.append(start) or read(start))
    with closing(JpegCache(video)) as cache:
        assert [read_frame_number(decode_image(cache.get_jpeg(index))) for index in order] == list(order)
    assert len(seeks) <= max_seek_count


def test_an_hour_of_timeline_is_small_and_keeps_one_bad_frame(project):
    hour = 108_000
    rows = (
        (frame, 0.1 if frame == 54_107 else 0.9, "tracked" if frame < 100_000 else "hidden")
        for frame in range(108, hour)
    )
    with project.database.transaction() as database:
        database.executemany("INSERT INTO boxes (track, frame, confidence, state) VALUES (1, ?, ?, ?)", rows)
        database.execute("INSERT INTO keyframes (track, frame) VALUES (1, 107), (1, 216)")
        database.execute("UPDATE boxes SET state = 'lost' WHERE frame IN (1080, 105840)")
    levels, keyframes = summarize_track(project, 1, 0, hour).values()
    assert (len(levels), levels[0], levels[499:502], levels[-1]) == (MAX_COLUMNS, None, [0.9, 0.1, 0.9], HIDDEN_LEVEL)
    assert [column for column, level in enumerate(levels) if level == LOST_LEVEL] == [10, 980]
    assert keyframes == [0, 2]


def test_a_port_in_use_is_named(project):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        with pytest.raises(ValueError, match=f"port {port} is in use"):
            serve(project, port=port, browser=False)


def test_ctrl_c_stops_cleanly(clip, tmp_path):
    arguments = make_command("annotate", clip, "--project", tmp_path / "p.mstrack", "--no-browser")
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            url = next(word for line in process.stdout for word in line.split() if word.startswith("http://"))
            assert (
                send_request(url, "api/tracks?revision=0", "POST", {"label": "fish", "frame": 0, "box": BOX})[0] == 200
            )
            process.send_signal(signal.SIGINT)
            assert "Traceback" not in process.communicate(timeout=60)[0]
        finally:
            process.kill()
    assert process.returncode == 0
    with Project(tmp_path / "p.mstrack") as project:
        assert project.tracks() == {1: "fish"}


def test_the_address_given_to_the_browser_works_only_once(project):
    with run_server(project) as editor:
        responses, address = [], urlsplit(editor.one_time_url)
        for _ in range(2):
            with closing(http.client.HTTPConnection(address.netloc)) as connection:
                connection.request("GET", address.path)
                response = connection.getresponse()
                responses.append((response.status, response.getheader("location")))
    assert responses == [(307, urlsplit(editor.url).path), (403, None)]


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("POST", "tracks", {"label": "crab", "frame": 0, "box": BOX}),
        ("PATCH", "tracks/1", {"label": "crab"}),
        ("DELETE", "tracks/1", None),
        ("PUT", "tracks/1/keyframes/5", {"box": BOX}),
        ("DELETE", "tracks/1/keyframes/0", None),
        ("POST", "tracks/1/split/5", None),
        ("PUT", "masks", None),
        ("POST", "undo", None),
        ("POST", "redo", None),
    ],
)
def test_every_edit_route_rejects_a_stale_revision(filled_project, url, method, path, body):
    filled_project.rename_track(1, "eel")
    filled_project.undo()
    revision = filled_project.revision
    assert send_request(url, f"api/{path}?revision={revision - 1}", method, body)[0] == 409
    assert filled_project.revision == revision
    assert send_request(url, f"api/{path}?revision={revision}", method, body)[0] == 200
    assert filled_project.revision > revision
