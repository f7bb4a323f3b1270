"""Recording on a thread."""

import threading

import mstrack
from mstrack.video.live import recorder
from tests.synthetic import (
    make_linear_motion_clip,
)

FRAMES, TRUE_BOXES = make_linear_motion_clip(40, velocity=(1, 0.5))


def test_a_recording_counts_its_dropped_frames(tmp_path, monkeypatch, caplog):
    resume, write_frame = threading.Event(), recorder.VideoWriter.write
    monkeypatch.setattr(recorder.VideoWriter, "write", lambda *arguments: resume.wait() and write_frame(*arguments))
    recording = recorder.Recorder(tmp_path / "a.mp4", (320, 240), 25, 20)
    for index, image in enumerate(FRAMES):
        recording.write(image, index / 25)
    resume.set()
    recording.close()
    assert recording.dropped_count == 40 - len(mstrack.open_video(tmp_path / "a.mp4")) > 0
    assert f"dropped {recording.dropped_count} of 40 frames" in caplog.text
