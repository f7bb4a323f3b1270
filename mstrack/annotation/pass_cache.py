"""Recent passes of the tracker. One depends only on its origin, so it stays valid when its far keyframe moves."""

import threading

lazy from mstrack.annotation.propagation import TrackingPass

MAX_FRAME_COUNT = 500_000  # of all passes together; a frame takes 42 bytes
PASS_OVERHEAD = 25  # the fixed memory of a pass, in frames


class PassCache:
    """Finished passes through one video. The least recently used are dropped. Any thread may use it."""

    def __init__(self) -> None:
        self._lock, self._frame_count = threading.Lock(), 0
        self._passes: dict[object, TrackingPass] = {}

    def restore_pass(self, tracking_pass: TrackingPass) -> None:
        """Finish `tracking_pass` at once if one with the same origin has gone at least as far."""
        cached_pass = self._passes.get(tracking_pass.origin)
        if cached_pass and len(cached_pass.indices) >= len(tracking_pass.indices):
            tracking_pass.copy_results(cached_pass)

    def add_pass(self, tracking_pass: TrackingPass) -> None:
        with self._lock:
            candidates = [tracking_pass, *filter(None, [self._remove_pass(tracking_pass.origin)])]
            longest = self._passes[tracking_pass.origin] = max(candidates, key=lambda each: len(each.indices))
            self._frame_count += len(longest.indices) + PASS_OVERHEAD
            while self._frame_count > MAX_FRAME_COUNT:
                self._remove_pass(next(iter(self._passes)))

    def _remove_pass(self, origin: object) -> TrackingPass | None:
        if tracking_pass := self._passes.pop(origin, None):
            self._frame_count -= len(tracking_pass.indices) + PASS_OVERHEAD
        return tracking_pass
