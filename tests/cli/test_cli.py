import csv
import dataclasses
import gzip
import io
import json
import os
import signal
import subprocess
import sys
import time

import pytest

import pyaan
from pyaan import cli
from pyaan.aan.settings import AANSettings
from pyaan.data import synthetic
from pyaan.scbow.settings import SCBowSettings

TRAIN = "__label__yes good film\n__label__yes great food\n__label__no bad film\n__label__no awful food\n" * 10
PYAAN = [sys.executable, "-m", "pyaan"]


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """Runs a command in a folder that has train.txt and a model, and returns (status, stdout, stderr)."""
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(os.path.abspath, sys.path)))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "train.txt").write_text(TRAIN)
    pyaan.train("train.txt").save("model")

    def command(line, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        try:
            status = cli.main(line.split())
        except SystemExit as exit:
            status = exit.code
        return status, *capfd.readouterr()

    return command


def test_train_predict_and_evaluate_work_from_standard_input(run):
    status, out, err = run("train - -o new", gzip.compress(TRAIN.encode()))
    assert (status, out) == (0, "")
    assert "Trained SCBow with 2 labels" in err
    assert run("predict new", b"good\nbad\r\n__label__yes awful") == (0, "yes\nno\nno\n", "")
    assert json.loads(run("evaluate new - --json", TRAIN.encode())[1])["accuracy"] == 1
    assert "yes       1.0000  1.0000  1.0000         20" in run("evaluate new train.txt --per-label")[1]
    assert json.loads(run("explain new good --json")[1])["label"] == "yes"


def test_the_aan_is_trained_and_used_through_its_flags(run, tmp_path):
    reports = synthetic.reports(size=200)
    synthetic.write(reports.train, "reports.csv")
    (tmp_path / "keywords.json").write_text(json.dumps(reports.keywords))
    flags = (
        "--label carcinoma --target necrosis --target hyperplasia --keywords keywords.json --validation 0.2"
    )
    assert run(f"train reports.csv {flags} --epochs 1 --hidden 8 --dim 8 -o aan")[0] == 0
    model = pyaan.load("aan")
    assert (model.targets_, model.settings["hidden"]) == (["necrosis", "hyperplasia"], 8)
    expected = model.predict(reports.train["text"], aspect="necrosis").tolist()
    assert run("predict aan reports.csv --aspect necrosis")[1].split() == expected
    accuracy = model.evaluate(reports.train, aspect="hyperplasia").accuracy
    assert json.loads(run("evaluate aan reports.csv --aspect hyperplasia --json")[1])["accuracy"] == accuracy
    assert "several targets" in run("predict aan reports.csv")[2]


def test_shrink_reports_the_size_and_the_accuracy(run, tmp_path):
    saved = json.loads(run("shrink model -o small --max-size 5KB --data train.txt --json")[1])
    assert saved["size"] == (tmp_path / "small").stat().st_size <= 5000
    assert saved["accuracy"] == saved["accuracy_before"] == 1


def test_flags_reach_the_settings(run):
    flags = "--word-ngrams 3 --char-ngrams 2 4 --lr 0.25 --no-multilabel --class-weight yes=2,no=1 --loss ova"
    settings = json.loads(run(f"train train.txt -o new --json {flags}")[1])["settings"]
    expected = {"word_ngrams": 3, "char_ngrams": [2, 4], "lr": 0.25, "multilabel": False, "loss": "ova"}
    assert settings == settings | expected | {"class_weight": {"yes": 2, "no": 1}}


@pytest.mark.parametrize("settings", [SCBowSettings, AANSettings])
def test_every_setting_has_a_flag(run, settings):
    flags = run("train --help")[1].replace(",", " ").split()
    assert all("--" + field.name.replace("_", "-") in flags for field in dataclasses.fields(settings))


@pytest.mark.parametrize("command", [name for name in cli.COMMANDS if name != "info"])
def test_help_has_examples(run, command):
    status, out, _ = run(f"{command} --help")
    assert status == 0
    assert f"pyaan {command}" in out.partition("options:")[2]


def test_each_text_gives_one_line_with_its_kept_cells(run):
    rows = [{"id": "a\tb\n\x1b", "text": "good\nfilm"}, {"id": None, "text": "bad"}, {"id": 7, "text": "bad"}]
    stdin = "".join(json.dumps(row) + "\n" for row in rows).encode()
    lines = [
        line.split("\t") for line in run("predict model --keep id -k 2 -p --score no", stdin)[1].splitlines()
    ]
    assert [line[:2] for line in lines] == [["a\\tb\\n\\x1b", "yes,no"], ["", "no,yes"], ["7", "no,yes"]]
    assert lines[0][2].split(",")[1] == lines[0][3]
    assert float(lines[1][3]) == pytest.approx(pyaan.load("model").predict_proba("bad")[0], rel=1e-5)
    objects = [json.loads(line) for line in run("predict model --keep id --json", stdin)[1].splitlines()]
    assert [(o["id"], o["prediction"]) for o in objects] == [("a\tb\n\x1b", "yes"), (None, "no"), (7, "no")]


@pytest.mark.parametrize(
    "line",
    [
        "train odd.jsonl -o again --json -v",
        "predict odd odd.jsonl --keep text",
        "predict odd odd.jsonl --keep text --json",
        "evaluate odd odd.jsonl --per-label",
        "evaluate odd odd.jsonl --json",
        "explain odd bad",
        "explain odd bad --json",
    ],
)
def test_no_label_can_act_on_the_terminal(run, tmp_path, line):
    odd = "\x1b]0;title\x07\x9b2J"
    table = {"text": ["good", f"bad {odd}"] * 20, "label": ["ok", odd] * 20}
    pyaan.train(synthetic.write(table, tmp_path / "odd.jsonl")).save("odd")
    status, out, err = run(line)
    assert status == 0 and "title" in out
    assert not {"\x1b", "\x07", "\x9b"} & set(out + err)
    if "--json" in line:
        assert repr(odd) in repr(json.loads(out.splitlines()[-1]))


def test_text_in_a_csv_of_predictions_stays_text(run):
    assert run("predict model --keep text -o out.csv", b'=SUM("good")\n-5\n@bad, bad\n')[0] == 0
    with open("out.csv", encoding="utf-8-sig", newline="") as file:
        assert [row[0] for row in csv.reader(file)] == ["text", '\'=SUM("good")', "-5", "'@bad, bad"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train trian.txt -o model", "cannot read trian.txt"),
        ("train - -o model", "standard input is empty"),
        ("train train.txt -o train.txt", "it is also an input"),
        ("train - -o nowhere/model", "its folder does not exist"),
        ("train train.txt -o model --epoch 5", "unrecognized arguments: --epoch"),
        ("train train.txt -o model --epochs 0", "epochs must be"),
        ("train train.txt -o model --source site", "no column 'site'"),
        ("train train.txt -o model --label a --label b", "no column 'a'"),
        ("predict model train.txt --aspect a --aspect b", "takes one value, but got 'a' and 'b'"),
        ("train train.txt -o model -o other", "takes one value"),
        ("predict model train.txt --text 1", "no column 1"),
        ("train model -o new", "model is a pyaan model, not data"),
        ("predict train.txt model", "train.txt is not a pyaan model"),
        ("predict model train.txt -o model", "it is also an input"),
        ("predict model train.txt -k 0", "k must be"),
        ("predict model train.txt --threads -1", "threads must be"),
        ("evaluate model -", "standard input is empty"),
    ],
)
def test_an_error_is_one_line_and_harms_no_file(run, tmp_path, line, message):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    status, out, err = run(line)
    assert (status in (1, 2), out, err.count("\n")) == (True, "", 1)
    assert message in err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_warning_is_one_line(run):
    status, _, err = run("train - -o new --json", (TRAIN + "no label\n").encode())
    assert (status, err.count("\n")) == (0, 1)
    assert err.startswith("pyaan: warning: skipped 1 row of 41")


def test_predict_answers_each_line_of_a_pipe_at_once_and_ends_quietly_when_it_closes(run):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([*PYAAN, "predict", "model"], **pipes) as process:
        for text, label in [(b"good\n", b"yes\n"), (b"bad\n", b"no\n")]:
            process.stdin.write(text)
            assert process.stdout.readline() == label
        process.stdout.close()
        process.stdin.write(b"good\n")
        assert (process.wait(30), process.stderr.read()) == (141, b"")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_under_stdout_is_an_error(run):
    with open("/dev/full", "w") as full:
        result = subprocess.run(
            [*PYAAN, "predict", "model", "train.txt"], stdout=full, stderr=subprocess.PIPE
        )
    assert (result.returncode, result.stderr) == (
        1,
        b"pyaan: error: cannot write the output: No space left on device\n",
    )


def test_ctrl_c_stops_training_and_leaves_the_old_model(run, tmp_path):
    old = (tmp_path / "model").read_bytes()
    (tmp_path / "long.txt").write_text(TRAIN * 500)
    with subprocess.Popen(
        [*PYAAN, "train", "long.txt", "-o", "model", "--epochs", "100000", "--dim", "2000", "--progress"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stderr.read(1)  # The bar shows that training is under way.
        time.sleep(0.1)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=20)[1].endswith(b"pyaan: interrupted\n")
    assert (process.returncode, (tmp_path / "model").read_bytes()) == (130, old)
