"""The contents of the distributions, and import behavior."""

import subprocess
import sys
import tarfile
import zipfile

import pytest
from hatchling.builders.sdist import SdistBuilder
from hatchling.builders.wheel import WheelBuilder

from tests.synthetic import ROOT, assert_command_failed


def test_wheel_contains_only_code_type_marker_and_editor_assets(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        names = {name for name in archive.namelist() if ".dist-info/" not in name}
    expected = [*ROOT.glob("mstrack/**/*.py"), *ROOT.glob("mstrack/ui/editor/static/*"), ROOT / "mstrack/py.typed"]
    assert names == {path.relative_to(ROOT).as_posix() for path in expected}


def test_sdist_contains_no_hidden_files_or_caches(tmp_path):
    (sdist,) = SdistBuilder(str(ROOT)).build(directory=str(tmp_path))
    with tarfile.open(sdist) as archive:
        parts = {part for name in archive.getnames() for part in name.split("/")}
    assert {"pyproject.toml", "README.md", "py.typed", "demo.mp4"} <= parts
    assert {part for part in parts if part.startswith((".", "__pycache__"))} <= {".gitignore"}


def run_without_module(module, code):
    script = f"import sys; sys.modules[{module!r}] = None; {code}"
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)


def test_only_the_estimator_needs_scikit_learn():
    result = run_without_module("sklearn", "import mstrack; help(mstrack); mstrack.MeanShift")
    assert "class Tracker" in result.stdout
    assert "mstrack[sklearn]" in result.stderr


def test_opencv_import_error_says_what_to_install():
    result = run_without_module(
        "cv2", "from mstrack.cli import main; sys.argv += 'track a.mp4 --box 1,2,3,4'.split(); main()"
    )
    assert_command_failed(result, "opencv-python-headless")


@pytest.mark.parametrize(
    "statement",
    [
        "mstrack.LiveFeed",
        "mstrack.track_live",
        "mstrack.Tracker",
        "mstrack.segment",
        "import mstrack.io.images",
        "from mstrack.cli import main; sys.argv[1:] = 'live', 'a.mp4'; main()",
    ],
)
def test_msmf_hardware_transforms_are_disabled_before_opencv_loads(statement):
    program = f"""
import os, sys, types
name = "OPENCV_VIDEOIO_MSMF_ENABLE_HW_TRANSFORMS"
os.environ.pop(name, None)
def find_spec(module, *_):
    if module == "cv2":
        print(os.environ.get(name), flush=True)
        os._exit(0)
sys.meta_path.insert(0, types.SimpleNamespace(find_spec=find_spec))
import mstrack
{statement}
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True, timeout=60) == "0\n"


@pytest.mark.parametrize("module", ["cv2", "av", "numba", "numpy"])
def test_help_imports_no_slow_dependency(module):
    result = run_without_module(module, "from mstrack.cli import main; sys.argv += ['--help']; main()")
    assert result.returncode == 0, result.stderr
