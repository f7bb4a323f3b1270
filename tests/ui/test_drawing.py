import numpy as np

import mstrack
from mstrack.ui.drawing import TrackRenderer


def test_outline_is_drawn_around_a_part_and_its_hole_at_transformed_points():
    pixels = np.ones((30, 30), bool)
    pixels[10:20, 10:20] = False
    image, row = np.zeros((100, 100, 3), np.uint8), mstrack.Row(0, 0, 7, "a", mstrack.Box(2, 2, 96, 96), 1, "tracked")
    TrackRenderer(captions=False).draw(image, [row], {7: mstrack.CroppedMask(10, 10, pixels)}, lambda xy: 2 * xy)
    is_drawn = image[50].any(1)
    assert is_drawn[[20, 40, 60, 80]].all()
    assert not is_drawn[[10, 30, 50, 70, 90]].any()
