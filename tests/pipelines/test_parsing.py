"""Settings files and frame ranges: valid input gives exact values, and other input a valid result or a ValueError."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mstrack.pipelines.settings import Settings
from mstrack.video.base import resolve_frame_range
from tests.fuzzing import mutate_text, try_parse, vary_encoding
from tests.synthetic import BlankVideo

VIDEO = BlankVideo(frame_count=2000, fps=25)


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("parsing")


@given(st.data(), st.sampled_from(["robust", "fast", "classic"]), st.booleans(), st.floats(1, 999), st.integers(0, 99))
def test_settings_round_trip(directory, data, preset, adapt_size, fps, trail):
    setting_name = data.draw(st.sampled_from(["adapt_size", "adapt-size", "Adapt_Size"]))
    preset_text = data.draw(st.sampled_from([preset, preset.upper(), f" {preset} "]))
    lines = [
        f'preset = "{preset_text}"',
        f"{setting_name} = {str(adapt_size).lower()}",
        f"fps={fps}",
        f"trail = {trail} # a",
        "",
    ]
    (directory / "a.toml").write_bytes(data.draw(vary_encoding("\n".join(data.draw(st.permutations(lines))))))
    assert Settings.load(directory / "a.toml") == Settings(preset=preset, adapt_size=adapt_size, fps=fps, trail=trail)


@given(mutate_text('preset = "fast"\nadapt_size = false\nfps = 29.97\ntrail = 12\n'))
def test_mutated_settings_are_valid_or_rejected(directory, text):
    (directory / "a.toml").write_bytes(text.encode())
    settings = try_parse(lambda: Settings.load(directory / "a.toml"), "a.toml")
    assert settings is None or settings.preset in ("robust", "fast", "classic")


@st.composite
def format_position(draw, frame):
    """Generate the equivalent notations of a frame of VIDEO."""
    minutes, seconds = divmod(frame / VIDEO.fps, 60)
    clock = f"{minutes:.0f}:{seconds:05.2f}"
    return draw(st.sampled_from([frame, f" {frame} ", f"{frame / VIDEO.fps}s", clock, f"0:0{clock}"]))


@given(st.data(), st.integers(0, 1999), st.integers(1, 500))
def test_any_notation_gives_the_same_range(data, start, length):
    positions = data.draw(format_position(start)), data.draw(format_position(start + length))
    assert resolve_frame_range(VIDEO, *positions) == range(start, min(start + length, len(VIDEO)))


@given(mutate_text("0:00.1s"), mutate_text("10"))
def test_mutated_ranges_are_valid_or_rejected(start, end):
    indices = try_parse(lambda: resolve_frame_range(VIDEO, start, end), "start", "frame", "digits")
    assert indices is None or 0 <= indices.start < indices.stop <= len(VIDEO)
