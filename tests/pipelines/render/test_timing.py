"""The output has the source's frames, times and audio."""

import av
import numpy as np
import pytest

import mstrack
from tests.pipelines.render.helpers import read_timing, write_tracks
from tests.synthetic import corrupt_file, encode_video, make_numbered_frame, read_frame_number

IMAGES = [make_numbered_frame(index) for index in range(60)]
VARIABLE_TIMESTAMPS = np.cumsum([0, *np.random.default_rng(0).choice([10, 20, 70], 59)])  # they end before the audio


def render(video, suffix=".mp4", **options):
    tracks = write_tracks(video.with_suffix(".csv"), [(70, 50, 12, 12)] * len(mstrack.open_video(video)))
    return mstrack.render_video(tracks, "blur", video.with_name(f"out{suffix}"), video=video, **options)


@pytest.mark.parametrize(
    ("name", "audio_codec", "delay", "suffix"),
    [
        ("a.mp4", "aac", 0, ".mp4"),
        ("a.mkv", "pcm_s16le", 300, ".mp4"),
        ("a.ts", "aac", 300, ".mov"),
        ("a.mp4", "aac", 300, ".webm"),
        ("a.mkv", "libopus", 0, ".webm"),
    ],
)
def test_variable_rate_and_start_offset(tmp_path, name, audio_codec, delay, suffix):
    video = encode_video(tmp_path / name, IMAGES, timestamps=VARIABLE_TIMESTAMPS + delay, audio_codec=audio_codec)
    output = render(video, suffix).output
    (source_times, source_tone, source_end), (times, tone, end) = read_timing(video), read_timing(output)
    assert times - tone == pytest.approx(source_times - source_tone, abs=0.01)
    assert times - times[0] == pytest.approx(VARIABLE_TIMESTAMPS / 1000, abs=0.0011)
    assert (tone, end - tone) == pytest.approx((1, source_end - source_tone), abs=0.05)
    assert [read_frame_number(frame.image) for frame in mstrack.open_video(output)] == list(range(60))


def test_a_range_has_its_own_audio(tmp_path):
    result = render(encode_video(tmp_path / "a.mp4", IMAGES, audio_codec="aac"), start="0.4s", end=50)
    times, tone, end = read_timing(result.output)
    assert times == pytest.approx(np.arange(40) / 25)
    assert (tone, end) == pytest.approx((0.6, 1.6), abs=0.03)


def test_audio_continues_where_the_clock_restarts(tmp_path):
    content = encode_video(tmp_path / "a.ts", IMAGES[:50], audio_codec="aac").read_bytes()
    (tmp_path / "a.ts").write_bytes(2 * content)
    times, _, end = read_timing(render(tmp_path / "a.ts").output)
    assert (len(times), end) == pytest.approx((100, 4), abs=0.1)


def test_every_audio_stream_is_kept_with_its_channels(tmp_path):
    with (
        av.open(encode_video(tmp_path / "a.mp4", IMAGES, audio_codec="aac")) as source,
        av.open(tmp_path / "a.mkv", "w") as output,
    ):
        streams = [output.add_stream_from_template(stream) for stream in source.streams]
        surround = output.add_stream("ac3", 48_000, layout="5.1")
        samples = av.AudioFrame.from_ndarray(np.zeros((6, 96_000), np.float32), "fltp", "5.1")
        samples.sample_rate, samples.pts = 48_000, 0
        output.mux(surround.encode(samples) + surround.encode(None))
        for packet in filter(lambda packet: packet.size, source.demux()):
            packet.stream = streams[packet.stream_index]
            output.mux(packet)
    for suffix in ".mp4", ".webm":
        with av.open(render(tmp_path / "a.mkv", suffix).output) as container:
            assert [stream.cctx.channels for stream in container.streams.audio] == [1, 6]
            assert sum(frame.samples for frame in container.decode(audio=1)) == pytest.approx(96_000, rel=0.03)


def test_damaged_frames_are_named_and_the_others_keep_their_times(tmp_path):
    video = encode_video(tmp_path / "a.mp4", [make_numbered_frame(index) for index in range(200)])
    corrupt_file(video)
    source_frames, result = list(mstrack.open_video(video)), render(video)
    assert result.frames == len(source_frames) < 200
    assert mstrack.open_video(result.output).times == pytest.approx([frame.time for frame in source_frames])
    named = {frame for each in result.review if each.reason == "damaged" for frame in range(each.start, each.stop)}
    assert named >= set(range(200)) - {frame.index for frame in source_frames}
