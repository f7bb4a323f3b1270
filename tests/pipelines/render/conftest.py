import pytest

from tests.pipelines.render.helpers import write_tracks
from tests.synthetic import encode_video, make_linear_motion_clip


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    """A video of 60 frames, its true boxes, and a track file of them."""
    directory = tmp_path_factory.mktemp("clip")
    frames, boxes = make_linear_motion_clip(60, velocity=(3, 1))
    video = encode_video(directory / "clip.mp4", frames, options={"preset": "ultrafast", "crf": "12"})
    return video, boxes, write_tracks(directory / "tracks.csv", boxes)
