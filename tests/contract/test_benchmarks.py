"""Every benchmark still imports, the ops' races run, and the manual says how to run it."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SCRIPTS = sorted(
    ".".join(path.relative_to(ROOT).with_suffix("").parts)
    for path in ROOT.glob("benchmarks/*/*.py")
    if '__name__ == "__main__"' in path.read_text()
)


@pytest.mark.filterwarnings("ignore:.*found in sys.modules")  # one script may import from another
@pytest.mark.parametrize("script", SCRIPTS)
def test_a_script_answers_help(script, monkeypatch, capsys):
    monkeypatch.syspath_prepend(ROOT)
    monkeypatch.setattr("sys.argv", [script, "--help"])
    with pytest.raises(SystemExit) as stop:
        runpy.run_module(script, run_name="__main__")
    assert stop.value.code == 0
    assert "usage:" in capsys.readouterr().out


def test_the_ops_races_check_their_answers():
    """One of each kind, untimed."""
    chosen = "not (forward or padded or ragged or 100 or test_fasttext)"
    command = [sys.executable, "-m", "pytest", "-q", "benchmarks", "--benchmark-disable", "-k", chosen]
    assert " passed" in subprocess.run(command, cwd=ROOT, check=True, capture_output=True, text=True).stdout


def test_the_manual_gives_a_command_for_each_script_and_no_other():
    manual = "".join(page.read_text() for page in ROOT.glob("docs/**/*.md"))
    assert sorted(set(re.findall(r"python -m (benchmarks[.\w]+)", manual))) == SCRIPTS
