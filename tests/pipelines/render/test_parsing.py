"""Mutated track files and options give valid values, or a ValueError that names their source."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mstrack.pipelines.render.options import MAX_ASPECT, parse_aspect, parse_color
from mstrack.pipelines.render.track_file import read_track_file
from mstrack.pipelines.render.track_set import TrackSelection
from tests.fuzzing import mutate_json, mutate_text, try_parse, vary_encoding
from tests.synthetic import BlankVideo

ROW = {"frame": 0, "id": 1, "label": "a", "x": 5, "y": 5.5, "w": 20, "h": 20, "confidence": 0.9, "state": "tracked"}
ROWS = [ROW, ROW | {"frame": 1, "state": "lost", "polygons": []}, ROW | {"frame": 2}]
TABLE = "frame,id,x,y,w,h,confidence,state\n0,1,5,5.5,20,20,90%,tracked\n1,1,,,,,0,lost\n2,1,5,5.5,20,20,0.9,\n"


def format_json_lines(rows):
    return "".join(f"{json.dumps(row)}\n" for row in (rows if isinstance(rows, list) else [rows]))


def read_tracks(path, content):
    path.write_bytes(content)
    return read_track_file(path, BlankVideo(320, 240, 9), TrackSelection((), ()), None).tracks


@pytest.mark.parametrize(("name", "text"), [("a.jsonl", format_json_lines(ROWS)), ("a.csv", TABLE)])
@given(st.data())
def test_encoding_variants_give_the_same_track(tmp_path_factory, name, text, data):
    (track,) = read_tracks(tmp_path_factory.getbasetemp() / name, data.draw(vary_encoding(text)))
    assert (track.confidences.tolist(), track.boxes[2].tolist()) == ([0.9, 0, 0.9], [5, 5.5, 20, 20])


@given(mutate_text(format_json_lines(ROWS)) | mutate_json(ROWS).map(format_json_lines))
def test_mutated_json_lines_give_valid_tracks_or_are_rejected(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "a.jsonl"
    for track in try_parse(lambda: read_tracks(path, text.encode()), "a.jsonl") or []:
        assert (track.boxes[~track.is_lost, 2:] > 0).all()
        assert np.isfinite(np.c_[track.boxes, track.confidences][~track.is_lost]).all()


@given(st.sampled_from(["9:16", "1080x1920", "2,39", "4/5"]).flatmap(mutate_text))
def test_a_mutated_aspect_is_in_range_or_rejected(text):
    assert 1 / MAX_ASPECT <= (try_parse(lambda: parse_aspect(text), "aspect") or 1) <= MAX_ASPECT


@given(st.sampled_from(["white", "#00b140", "rgb(0,177,64)", "hsl(120,50%,50%)", "rgb(5%,0%,9%)"]).flatmap(mutate_text))
def test_a_mutated_color_is_in_range_or_rejected(text):
    assert set(try_parse(lambda: parse_color(text), "background") or ()) <= set(range(256))
