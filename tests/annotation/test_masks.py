"""Masks in a project: their encoding, and that they follow the boxes through every edit."""

import threading
import zlib
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import mstrack
from mstrack.annotation import masking
from mstrack.annotation.keyframes import Keyframe
from mstrack.annotation.mask_store import decode_mask, encode_mask
from mstrack.core.boxes import compute_iou
from mstrack.core.masks import CroppedMask
from mstrack.video import frame_cache
from tests.annotation.helpers import TRUE_BOXES
from tests.annotation.test_duplicates import FRAMES, KEYFRAMES, MERGED
from tests.fuzzing import corrupt_bytes


def read_masks(project, *arguments):
    return [(frame, track_id, mask.box, mask.pixels.tobytes()) for frame, track_id, mask in project.masks(*arguments)]


def fill_with_masks(project):
    project.enable_masks()
    expected_count, increments = project.pending(), []
    mstrack.fill(project, increments.append)
    assert (sum(increments), project.pending()) == (expected_count, 0)
    rows = [row for row in project.rows() if row.state in ("keyframe", "tracked")]
    assert [entry[:2] for entry in read_masks(project)] == [(row.frame, row.id) for row in rows]


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, min_side=0, max_side=20)), st.integers(0, 5))
def test_a_mask_survives_encoding(pixels, offset):
    size = pixels.shape[1] + offset, pixels.shape[0] + offset
    mask = CroppedMask.from_array(pixels, offset, offset)
    decoded = decode_mask(encode_mask(mask), size)
    assert decoded.box == mask.box
    np.testing.assert_array_equal(decoded.to_array(size), mask.to_array(size))


def test_enabling_masks_changes_no_box_and_is_remembered(project):
    rows, revision = list(project.rows()), project.revision
    assert (project.has_masks, list(project.masks())) == (False, [])
    fill_with_masks(project)
    assert (list(project.rows()), project.revision) == (rows, revision + 1)
    assert min(compute_iou(mask.box, TRUE_BOXES[frame]) for frame, _, mask in project.masks()) > 0.6
    assert [entry[:2] for entry in read_masks(project, 24, 36, 1)] == [(24, 1), (25, 1), (34, 1), (35, 1)]
    with mstrack.Project(project.path) as reopened, project.take_snapshot() as snapshot:
        reopened.enable_masks()
        assert (reopened.has_masks, reopened.pending()) == (True, 0)
        assert read_masks(reopened) == read_masks(snapshot) == read_masks(project)


@pytest.mark.parametrize(
    "edit",
    [
        lambda project: project.set_keyframe(1, 12, TRUE_BOXES[12] + 5),
        lambda project: project.set_keyframe(1, 12, None),
        lambda project: project.remove_keyframe(1, 20),
        lambda project: project.remove_track(1),
        lambda project: project.import_keyframes([Keyframe(50, 1, "", TRUE_BOXES[50] + 3)]),
        lambda project: project.split_track(1, 12),
    ],
    ids=["move", "hide", "remove a keyframe", "remove the track", "import", "split"],
)
def test_masks_follow_an_edit_and_its_undo_and_redo(project, edit):
    fill_with_masks(project)
    before, boxes = read_masks(project), {(row.frame, row.id): row.box for row in project.rows()}
    edit(project)
    unchanged = {(row.frame, row.id) for row in project.rows() if boxes.get((row.frame, row.id)) == row.box}
    assert {entry[:2] for entry in read_masks(project)} <= unchanged
    fill_with_masks(project)
    after = read_masks(project)
    assert after != before
    for replay, expected in (project.undo, before), (project.redo, after):
        replay()
        fill_with_masks(project)
        assert read_masks(project) == expected


def test_a_duplicate_has_no_mask_until_its_box_is_restored(create_project):
    project = create_project(FRAMES, *KEYFRAMES)
    fill_with_masks(project)
    assert read_masks(project, MERGED.start, MERGED.stop, 1) == []
    project.remove_track(2)
    assert [frame for frame, _, _ in project.masks(MERGED.start, MERGED.stop)] == list(MERGED)


def test_all_boxes_are_saved_before_any_mask_and_stopping_keeps_finished_blocks(project):
    project.enable_masks()
    project.set_keyframe(1, 55, TRUE_BOXES[55])
    stop = threading.Event()
    mstrack.fill(project, lambda _: stop.set() if read_masks(project) else None, stop)
    assert len(list(project.rows())) == 60
    assert [entry[0] for entry in read_masks(project)] == list(range(48, 60))  # the block of the edit
    fill_with_masks(project)


def test_masks_of_boxes_that_another_process_has_changed_are_not_saved(project, monkeypatch):
    estimate_masks, edits = masking.estimate_masks, iter([(1, 5, TRUE_BOXES[5] + (100, 0, 0, 0))])

    def edit_and_estimate(*arguments):
        for edit in edits:
            with mstrack.Project(project.path) as other:
                other.set_keyframe(*edit)
        return estimate_masks(*arguments)

    monkeypatch.setattr(masking, "estimate_masks", edit_and_estimate)
    project.enable_masks()
    mstrack.fill(project)
    _, _, mask = next(project.masks(5))
    assert compute_iou(mask.box, TRUE_BOXES[5]) == 0


@pytest.mark.parametrize("cache_capacity", [2, 16, 300])
def test_tracks_and_directions_share_one_decoding(project, monkeypatch, cache_capacity):
    monkeypatch.setattr(frame_cache, "MAX_CACHE_FRAME_COUNT", cache_capacity)
    project.import_keyframes(Keyframe(index, 2, "dense", box) for index, box in enumerate(TRUE_BOXES))
    mstrack.fill(project)
    decoded, read_frames = [], project.video._decode_range
    monkeypatch.setattr(
        project.video,
        "_decode_range",
        lambda *span: (decoded.append(frame.index) or frame for frame in read_frames(*span)),
    )
    fill_with_masks(project)
    assert decoded == list(range(60))


def test_a_damaged_frame_has_an_empty_mask(project, monkeypatch):
    read_frames = project.video._read
    monkeypatch.setattr(project.video, "_read", lambda *span: (each for each in read_frames(*span) if each.index != 9))
    fill_with_masks(project)
    assert [frame for frame, _, mask in project.masks() if mask.is_empty] == [9]


@pytest.mark.parametrize(
    ("boxes", "expected"),
    [
        ("Kttt", [[0, 1, 2, 3]]),
        ("ttKt", [[0, 1, 2], [2, 3]]),
        ("Kt.tK.", [[0, 1], [3, 4]]),
        ("KKtKK", [[0, 1, 2, 3, 4]]),
    ],
)
def test_the_estimator_restarts_after_a_gap_and_at_an_isolated_keyframe(boxes, expected):
    assert masking.split_runs({frame: code == "K" for frame, code in enumerate(boxes) if code != "."}) == expected


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda blob: blob[:-5],
        lambda blob: blob[:-1] + bytes([blob[-1] ^ 1]),
        lambda _: zlib.compress(b"short"),
        lambda _: zlib.compress(bytes(10**6)),
        lambda blob: zlib.compress(zlib.decompress(blob)[:-1]),
        lambda _: encode_mask(CroppedMask(318, 0, np.ones((3, 3), bool))),
    ],
)
def test_a_corrupt_mask_is_reported(project, corrupt):
    project.enable_masks()
    blob = corrupt(encode_mask(CroppedMask(0, 0, np.eye(9, dtype=bool))))
    project.database.query("INSERT INTO masks VALUES (1, 7, ?)", blob)
    with pytest.raises(ValueError, match=r"p\.mstrack is damaged \(its mask of track 1 in frame 7 cannot be read"):
        list(project.masks())
    project.set_keyframe(1, 7, None)  # as the message advises
    project.undo()
    fill_with_masks(project)


@given(corrupt_bytes(zlib.decompress(encode_mask(CroppedMask(3, 2, np.eye(9, dtype=bool))))), st.booleans())
def test_a_corrupt_mask_is_inside_its_frame_or_rejected(content, is_compressed):
    with suppress(ValueError, zlib.error):
        mask = decode_mask(zlib.compress(content) if is_compressed else content, (20, 16))
        assert mask.to_array((20, 16)).sum() == mask.pixels.sum()
