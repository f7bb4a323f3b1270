"""The benchmarks of rendering run to completion on small generated data."""

import os
import shutil

from tests.test_benchmarks import data_directory, run_benchmark  # noqa: F401

# ruff: noqa: F811 (the imported fixtures are arguments)


def test_blur(run_benchmark):
    rows = run_benchmark("blur", "--data-sets", "tracking", "--jobs", "1")
    assert rows["4 whole, blur"][:3] == ["1.000", "0.000", "0.000"]
    assert float(rows["4 whole, plain boxes"][3]) < float(rows["4 whole, blur"][3]) < 0.1


def test_render(run_benchmark, tmp_path, monkeypatch):
    (tmp_path / "ffmpeg").symlink_to(shutil.which("true"))
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    assert {"blur.mp4", "cutout.webm", "ffmpeg"} <= run_benchmark("render", "--sizes", "sd", "--project").keys()
