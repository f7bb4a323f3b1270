"""The pixel aspect ratio of each decoded frame, which may change in mid-stream and which PyAV does not expose."""

import av
lazy from av.filter import Graph

_PROBE_WIDTH = 1000


class PixelAspectReader:
    """Reads the bitstream's ratio of pixel width to pixel height, which the container may override."""

    def __init__(self, stream: av.VideoStream) -> None:
        self._stream = stream
        self._decoder_ratios: set[float] = set()

    def read_ratio(self, frame: av.VideoFrame) -> float:
        """Return the ratio of the `frame` that the stream has just decoded. Call it for each frame, in order."""
        self._decoder_ratios.add(ratio := float(self._stream.cctx.sample_aspect_ratio or 1))
        # The decoder's ratio runs ahead of its output, so after a change it may be that of a later frame.
        return ratio if len(self._decoder_ratios) == 1 else _measure_pixel_aspect(frame)


def _measure_pixel_aspect(frame: av.VideoFrame) -> float:
    """Read the ratio from the width that a scale filter computes from it."""
    graph = Graph()
    graph.threads = 1
    graph.link_nodes(
        graph.add_buffer(width=frame.width, height=frame.height, format=frame.format, time_base=frame.time_base),
        graph.add("setparams", "colorspace=unknown:color_primaries=unknown:color_trc=unknown"),
        graph.add("scale", f"w=sar*{_PROBE_WIDTH}:h=2:eval=frame:flags=neighbor"),
        graph.add("buffersink"),
    ).configure()
    graph.vpush(frame)
    return graph.vpull().width / _PROBE_WIDTH
