"""The containers and codecs that videos are written in."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

type AudioCodec = Literal["aac", "libopus"]

VIDEO_SUFFIXES, ALPHA_SUFFIXES = (".mp4", ".mov", ".webm"), (".mov", ".webm")
DEFAULT_CRF, MAX_CRF = 20, 51
_VP9_CRF_RATIO = 63 / MAX_CRF
_PRORES_QUALITY = 4 * 118  # a fixed quantizer of 4, in FFmpeg's lambda units; a search for one takes 7 times as long
_FAST_START = {"movflags": "+faststart"}


class Encoding(NamedTuple):
    """FFmpeg's names and options for a container and its encoders."""

    container: str
    container_options: Mapping[str, str]
    video_codec: str
    video_options: Mapping[str, str]
    audio_codec: AudioCodec = "aac"
    pixel_format: str | None = None
    """The encoder's own, if it does not take 8-bit 4:2:0."""
    thread_type: str = "FRAME"


def select_encoding(suffix: str, crf: int = DEFAULT_CRF, *, has_alpha: bool = False) -> Encoding:
    """Return the encoding of a file that ends in `suffix`. `crf` is on x264's scale: lower is better and larger.

    `has_alpha` requires one of ALPHA_SUFFIXES.
    """
    if suffix == ".webm":
        options = {"crf": str(round(crf * _VP9_CRF_RATIO)), "b": "0", "deadline": "realtime", "cpu-used": "7"}
        return Encoding("webm", {}, "libvpx-vp9", options | {"row-mt": "1"}, "libopus")
    if has_alpha:
        options = {"profile": "4444", "flags": "+qscale", "global_quality": str(_PRORES_QUALITY), "alpha_bits": "8"}
        return Encoding("mov", _FAST_START, "prores_ks", options, pixel_format="yuva444p10le")
    return Encoding(suffix.removeprefix("."), _FAST_START, "libx264", {"crf": str(crf), "preset": "veryfast"})


def select_live_encoding(crf: int) -> Encoding:
    """Return MP4 in quarter-second fragments that are written at once, so that it plays even if it is never closed."""
    return Encoding(
        "mp4",
        {"movflags": "+empty_moov+default_base_moof", "frag_duration": "250000", "flush_packets": "1"},
        "libx264",
        {"crf": str(crf), "preset": "ultrafast", "tune": "zerolatency", "g": "60", "threads": "1"},
        thread_type="SLICE",
    )
