"""Each script in examples/ runs, and its model is as good as the script implies."""

import re
import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
SCORES = {
    "classify_csv.py": r"held-out rows: (\S+)",
    "own_model.py": r"other products: (\S+)",
    "remove_source_leak.py": r"reversed: 0\.[0-6]\d+ plain, (\S+)",
    "transfer_aspect.py": r"for necrosis: (\S+)",
}


@pytest.mark.parametrize("script", sorted(EXAMPLES.glob("*.py")), ids=lambda script: script.name)
def test_it_learns(script, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", [str(script)])
    runpy.run_path(str(script), run_name="__main__")
    assert float(re.search(SCORES[script.name], capsys.readouterr().out)[1]) > 0.8
