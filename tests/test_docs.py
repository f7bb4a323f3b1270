"""Every example in the manual runs."""

import re
import shlex

import pytest

from tests.synthetic import ROOT, run_mstrack

EXAMPLES = [
    pytest.param(language, code, id=f"{page.stem}-{index}")
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    for index, (language, code) in enumerate(
        re.findall(r"```(python|sh)\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    )
    if language == "python" or code.startswith("mstrack")
]


@pytest.mark.parametrize(("language", "code"), EXAMPLES)
def test_example(language, code, tmp_path, monkeypatch, capsys):
    (tmp_path / "videos").symlink_to(ROOT / "videos")
    monkeypatch.chdir(tmp_path)
    if language == "python":
        exec(code, {})
        assert bool(capsys.readouterr().out) == ("print(" in code)
    else:
        for line in code.splitlines():
            result = run_mstrack(*shlex.split(line, comments=True)[1:])
            assert result.returncode == 0, result.stderr
        assert any((tmp_path / "out").iterdir())
