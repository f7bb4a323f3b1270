import itertools
import shutil
from contextlib import ExitStack

import pytest

import mstrack
from mstrack.annotation.keyframes import Keyframe
from tests.annotation.helpers import HIDDEN_FRAMES, TRUE_BOXES
from tests.synthetic import (
    draw_target,
    encode_video,
    make_background,
)


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    frames = [
        make_background() if index in HIDDEN_FRAMES else draw_target(make_background(), box)
        for index, box in enumerate(TRUE_BOXES)
    ]
    return encode_video(tmp_path_factory.mktemp("annotation") / "clip.mp4", frames)


@pytest.fixture
def project(clip, tmp_path):
    with mstrack.Project(tmp_path / "p.mstrack", shutil.copy(clip, tmp_path)) as opened:
        opened.import_keyframes(Keyframe(index, 1, "thing", TRUE_BOXES[index]) for index in (5, 20, 50))
        mstrack.fill(opened)
        yield opened


@pytest.fixture
def create_project(tmp_path):
    """A function that returns a filled project, from frames and keyframes as (frame, id, box)."""
    counter = itertools.count()

    def create_filled_project(frames, *keyframes):
        path = encode_video(tmp_path / f"{next(counter)}.mp4", frames)
        project = stack.enter_context(mstrack.Project(path.with_suffix(".mstrack"), path))
        project.import_keyframes(Keyframe(frame, track_id, "thing", box) for frame, track_id, box in keyframes)
        mstrack.fill(project)
        return project

    with ExitStack() as stack:
        yield create_filled_project
