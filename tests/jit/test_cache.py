"""The compile cache never loads stale code, and its I/O errors never fail a run."""

import os
import runpy
import subprocess
import sys
import tempfile

import numba
import pytest
from numba.core import caching

from mstrack.jit import cache
from tests.synthetic import ROOT

SOURCE = "from mstrack.jit.decorators import compiled\n@compiled\ndef get_value(): return {}\n"


@pytest.fixture
def run_compiled(tmp_path, monkeypatch):
    """Return a function that runs compiled code as a new process would, and returns (result, is_cache_hit)."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")

    def run_compiled(value):
        (tmp_path / "loop.py").write_text(SOURCE.format(value))
        cache._compute_fingerprint.cache_clear()
        cache._hash_package.cache_clear()
        function = runpy.run_path(str(tmp_path / "loop.py"), run_name=__name__)["get_value"]
        return function(), bool(function.stats.cache_hits)

    return run_compiled


@pytest.fixture
def fallback_directory(tmp_path, monkeypatch):
    """Make numba's own cache directories unwritable, and return the path of the fallback directory."""
    (tmp_path / "__pycache__").touch()
    monkeypatch.setattr(caching.UserWideCacheLocator, "get_cache_path", lambda _: str(tmp_path / "__pycache__"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path / f"mstrack-cache-{os.geteuid()}"


def test_full_disk_after_an_upgrade_does_not_load_stale_code(run_compiled, monkeypatch):
    def raise_disk_full(*_):
        raise OSError("No space left on device")

    assert run_compiled(1) == (1, False)
    with monkeypatch.context() as patch:
        patch.setattr(caching.IndexDataCacheFile, "_save_data", raise_disk_full)
        assert run_compiled(2) == (2, False)
    assert [run_compiled(2), run_compiled(2)] == [(2, False), (2, True)]


def test_edit_in_a_nested_subpackage_invalidates_cache(run_compiled, tmp_path, monkeypatch):
    (source := tmp_path / "package/tracking/a/b.py").parent.mkdir(parents=True)
    monkeypatch.setattr(cache, "PACKAGE_DIRECTORY", tmp_path / "package")
    source.write_text("A = 1")
    assert [run_compiled(1), run_compiled(1)] == [(1, False), (1, True)]
    source.write_text("A = 2")
    assert run_compiled(1) == (1, False)


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_corrupt_cache_file_is_regenerated(run_compiled, tmp_path, suffix):
    run_compiled(1)
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(file.read_bytes()[:30])
    assert [run_compiled(1), run_compiled(1)] == [(1, False), (1, True)]


def test_read_only_install_with_no_home_compiles_once(run_compiled, fallback_directory):
    assert [run_compiled(1), run_compiled(1)] == [(1, False), (1, True)]
    assert fallback_directory.stat().st_mode & 0o777 == 0o700


def test_world_writable_fallback_directory_is_not_used(run_compiled, fallback_directory):
    fallback_directory.mkdir()
    fallback_directory.chmod(0o777)
    assert [run_compiled(1), run_compiled(1)] == [(1, False), (1, False)]
    assert not any(fallback_directory.iterdir())


def test_tracking_is_identical_with_cold_and_warm_cache(tmp_path):
    program = """
import mstrack
first, *frames = (frame.image for frame in mstrack.open_video("videos/demo.mp4"))
for preset in "classic", "robust":
    print(*map(mstrack.Tracker(first, (48, 166, 64, 38), preset).update, frames))
"""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    first, second = (subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, env=environment) for _ in "12")
    assert first.count(b"Estimate") == 2 * 209
    assert first.split() == second.split()
