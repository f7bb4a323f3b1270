"""The ground truth of the `clip` fixture, the path of the demo video, and queries of a project."""

import numpy as np

from tests.synthetic import ROOT

TRUE_BOXES = np.array([(20 + 4 * index, 100 + 60 * np.sin(index / 6), 40, 32) for index in range(60)])
HIDDEN_FRAMES = range(26, 34)
DEMO_PATH = ROOT / "videos/demo.mp4"


def get_states(project, track_id, frames):
    return {row.state for row in project.rows(frames.start, frames.stop, track_id)}
