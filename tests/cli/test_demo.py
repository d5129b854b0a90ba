import re

from pyaan.cli import main


def test_each_model_beats_its_baseline_and_its_files_are_usable(tmp_path, capsys):
    folder = tmp_path / "demo"
    assert main(["demo", "--save", str(folder)]) == 0
    lines = capsys.readouterr().out.splitlines()
    rows = [[float(figure) for figure in re.findall(r"([\d.]+)%", line)] for line in lines if "%" in line]
    (_, plain_reversed, _), (_, robust_reversed, _), (no_transfer,), (transfer,) = rows
    assert robust_reversed > plain_reversed + 20
    assert transfer > no_transfer + 25
    assert main(["evaluate", str(folder / "reports.pyaan"), str(folder / "reports-test.csv")]) == 0


def test_the_demo_never_writes_into_an_existing_folder(tmp_path, capsys):
    assert main(["demo", "--save", str(tmp_path)]) == 1
    assert "exists" in capsys.readouterr().err
