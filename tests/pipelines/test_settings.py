"""Loading settings from TOML files."""

from mstrack.pipelines.settings import Settings
from tests.synthetic import ROOT


def test_example_settings_load_and_default_toml_matches_the_defaults():
    loaded = {path.name: Settings.load(path) for path in (ROOT / "configs").glob("*.toml")}
    assert loaded.pop("default.toml") == Settings()
    assert all(settings != Settings() for settings in loaded.values())


def test_settings_accept_a_bom_any_case_and_hyphens(tmp_path):
    (tmp_path / "a.toml").write_bytes(b'\xef\xbb\xbfPreset = "Classic"\r\nadapt-size = false\r\ntrail = 1\r\n')
    assert Settings.load(tmp_path / "a.toml", trail=7) == Settings(preset="classic", adapt_size=False, trail=7)
