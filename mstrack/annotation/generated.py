"""Which generated keyframes an edit removes. They are in every frame, so it would otherwise change only its own."""

from mstrack.annotation.database import Database
from mstrack.annotation.keyframes import is_generated

CORRECTION_RADIUS = 10  # frames from a corrected box to the nearest generated keyframes that are kept


def find_superseded_frames(database: Database, track_id: int, frame: int, *, is_hiding: bool) -> list[int]:
    """Return the frames of the generated keyframes to remove when `frame` gets a new box, or is hidden.

    A new box removes its neighbors, except for the first and the last box of a run. Hiding a visible object removes
    the rest of the run.
    """
    if is_hiding:
        return database.get_generated_run(track_id, frame) if database.get_span(track_id, frame).start_box else []
    keyframes = database.get_keyframes(track_id, range(frame - CORRECTION_RADIUS, frame + CORRECTION_RADIUS + 1))
    if not is_generated(keyframes.get((track_id, frame))):
        return []
    superseded_frames = []
    for step in -1, 1:
        for index in range(frame + step, frame + step * CORRECTION_RADIUS, step):
            outer = keyframes.get((track_id, index + step))
            if not (is_generated(keyframes.get((track_id, index))) and outer and outer.box):
                break
            superseded_frames.append(index)
    return superseded_frames
