"""Moving the results of spans to and from the project file.

A split or a join creates spans whose rows were tracked from other keyframes than their own. Those results are retained
under the span's ends, without its track, so that the rows come back whenever an undo or a redo recreates the span.
"""

import itertools
import json
import zlib

import numpy as np
from pydantic import ConfigDict, FiniteFloat, TypeAdapter

from mstrack.annotation.database import Database
from mstrack.annotation.keyframes import ProposalKind, Span
from mstrack.annotation.labeling import SpanResult, label_untracked_span
from mstrack.annotation.review import Doubt
from mstrack.annotation.trajectory import find_runs
from mstrack.core.arrays import Array
from mstrack.io.track_records import State

MIN_HIDDEN_RUN_LENGTH = 8  # equal hidden rows, for them to be stored as one

type _EncodedResult = tuple[
    list[tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]],
    list[FiniteFloat],
    list[State],
    list[ProposalKind | None],
    list[tuple[int, int, FiniteFloat]],
]
_RESULT_ADAPTER: TypeAdapter[_EncodedResult] = TypeAdapter(_EncodedResult, config=ConfigDict(defer_build=True))

_GET_UNRESOLVED_ROWS = """
SELECT 1, x, y, w, h, confidence,
    CASE proposal WHEN 'duplicate' THEN 'tracked' WHEN 'return' THEN 'lost' ELSE state END,
    nullif(proposal, 'duplicate'), state, frame
FROM boxes WHERE track = ?1
UNION ALL SELECT stop - frame, x, y, w, h, confidence, 'hidden', NULL, 'hidden', frame FROM hidden_runs WHERE track = ?1
ORDER BY frame
"""


def save_result(database: Database, span: Span, result: SpanResult, times: Array) -> None:
    """`times` are those of all frames of the video."""
    first_frame, runs = span.frames.start, _find_hidden_runs(span, result)
    columns = times[first_frame : span.stop], *result.boxes.T, *result[1:4]
    rows = (
        row
        for start, stop in itertools.batched([0, *itertools.chain(*runs), len(span.frames)], 2, strict=True)
        for row in zip(span.frames[start:stop], *(column[start:stop].tolist() for column in columns), strict=True)
    )
    hidden_runs = [
        (first_frame + start, first_frame + stop, *result.boxes[start].tolist(), float(result.confidences[start]))
        for start, stop in runs
    ]
    database.save_frame_times(times)
    database.save_span(span, rows, [(frame, doubt) for frame, _, doubt in result.doubts], hidden_runs)
    database.record_overlaps(span)


def save_keyframe_rows(database: Database, track_id: int, times: Array) -> None:
    """Fill the track's pending spans that hold only their keyframe, in runs, since an import has many."""
    spans = [span for span in database.get_pending_spans(track_id) if span.start_box and not span.needs_tracking]
    for _, items in itertools.groupby(enumerate(spans), lambda item: item[1].start - item[0]):
        run = [span for _, span in items]
        merged_span = run[0]._replace(stop=run[-1].stop)
        result = label_untracked_span(merged_span)._replace(boxes=np.array([span.start_box for span in run]))
        save_result(database, merged_span, result, times)


def _find_hidden_runs(span: Span, result: SpanResult) -> list[list[int]]:
    """Return the start and stop index of each long run of equal hidden rows."""
    if len(span.frames) < MIN_HIDDEN_RUN_LENGTH:
        return []
    if not span.has_boxes:
        return [[0, len(span.frames)]] if span.kind == "hidden" else []
    is_hidden, values = result.states == "hidden", np.c_[result.boxes, result.confidences]
    runs = find_runs(is_hidden[1:] & is_hidden[:-1] & (values[1:] == values[:-1]).all(1)) + np.array([0, 1])
    long_runs: list[list[int]] = runs[runs[:, 1] - runs[:, 0] >= MIN_HIDDEN_RUN_LENGTH].tolist()
    return long_runs


def load_track(database: Database, track_id: int) -> tuple[SpanResult, Array]:
    """Return all rows of a filled track as they were before duplicates were resolved, and their states after that."""
    table = np.array(database.query(_GET_UNRESOLVED_ROWS, track_id), object)
    doubts = [Doubt(*row) for row in database.query("SELECT frame, track, doubt FROM doubts WHERE track = ?", track_id)]
    counts = table[:, 0].astype(int)
    numbers = table[:, 1:6].astype(float).repeat(counts, 0)
    states, proposals, resolved_states = table[:, 6:9].T.repeat(counts, 1)
    return SpanResult(numbers[:, :4], numbers[:, 4], states, proposals, doubts), resolved_states


def retain_result(database: Database, span: Span, result: SpanResult) -> None:
    content = json.dumps([*(column.tolist() for column in result[:4]), result.doubts])
    blob = zlib.compress(content.encode(), level=1)
    database.query("INSERT OR REPLACE INTO retained_spans VALUES (?, ?, ?)", span.start, _encode_ends(span), blob)


def find_retained_results(database: Database) -> dict[Span, SpanResult]:
    """Return the result of each pending span that has a retained one."""
    results = {}
    for key in database.query("SELECT track, frame FROM pending WHERE frame IN (SELECT start FROM retained_spans)"):
        span = database.get_span(*key)
        sql = "SELECT result FROM retained_spans WHERE start = ? AND ends = ?"
        for (blob,) in database.query(sql, span.start, _encode_ends(span)):
            with database.translate_decoding_errors(f"copy of track {span.track_id} from frame {span.frames.start}"):
                results[span] = _decode_result(span, blob)
    return results


def _decode_result(span: Span, blob: bytes) -> SpanResult:
    """Raise zlib.error or ValueError unless `blob` has a row for each frame of `span`."""
    boxes, confidences, states, proposals, doubts = _RESULT_ADAPTER.validate_json(zlib.decompress(blob))
    count = len(span.frames)
    return SpanResult(
        np.reshape(boxes, (count, 4)),
        np.reshape(confidences, count),
        np.array(states, object).reshape(count),
        np.array(proposals, object).reshape(count),
        [Doubt(frame, span.track_id, doubt) for frame, _, doubt in doubts if frame in span.frames],
    )


def _encode_ends(span: Span) -> str:
    return json.dumps(span[1:])
