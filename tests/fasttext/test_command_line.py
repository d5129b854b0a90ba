"""`python -m pyaan.fasttext` prints what fastText's own program prints."""

import gzip
import os
import subprocess
import sys

import fasttext
import pytest

import pyaan
from pyaan.fasttext.__main__ import main

COMMAND = [sys.executable, "-m", "pyaan.fasttext"]


def test_the_tutorials_commands(folder, tmp_path, capfd):
    train, test, prefix = str(folder / "few.txt"), str(folder / "test.txt"), str(tmp_path / "model")
    flags = ["-input", train, "-output", prefix]
    assert main(["supervised", *flags, "-dim", "8", "-lr", "0.5", "-wordNgrams", "2", "-bucket", "500"]) == 0
    assert main(["quantize", *flags, "-qnorm", "-retrain", "-epoch", "1", "-cutoff", "400"]) == 0
    assert "Number of labels: 5" in capfd.readouterr().err
    lines = (folder / "test.txt").read_text("utf-8").splitlines()
    for path in (f"{prefix}.bin", f"{prefix}.ftz"):
        peer = fasttext.load_model(path)

        def printed(command, *limits, path=path):
            assert main([command, path, test, *limits]) == 0
            return capfd.readouterr().out

        assert printed("test", "2") == "N\t{}\nP@2\t{:.3g}\nR@2\t{:.3g}\n".format(*peer.test(test, 2))
        assert printed("test-label").startswith("F1-Score : 0.")
        labels, probabilities = peer.predict(lines, 3, 0.4)
        assert printed("predict", "3", "0.4").splitlines() == list(map(" ".join, labels))
        rows = [line.split() for line in printed("predict-prob", "3", "0.4").splitlines()]
        assert [row[::2] for row in rows] == labels
        for row, expected in zip(rows, probabilities, strict=True):
            assert list(map(float, row[1::2])) == pytest.approx(expected, abs=6e-6)
    peer = fasttext.load_model(f"{prefix}.bin")
    head, *rows = (tmp_path / "model.vec").read_text("utf-8").splitlines()
    assert head == f"{len(peer.words)} 8"
    assert [row.split()[0] for row in rows] == peer.words


def test_word_vectors_are_written_as_plain_means_under_the_words_own_bytes(folder, tmp_path):
    (tmp_path / "train").write_bytes((folder / "few.txt").read_bytes() + b"__label__1 caf\xe9\n")
    flags = ["-input", str(tmp_path / "train"), "-output", str(tmp_path / "model")]
    assert main(["supervised", *flags, "-dim", "3", "-minn", "2", "-maxn", "3", "-bucket", "500"]) == 0
    peer = fasttext.load_model(str(tmp_path / "model.bin"))
    rows = [line.split() for line in (tmp_path / "model.vec").read_bytes().splitlines()[1:]]
    assert rows[-1][0] == b"caf\xe9"
    for word, *values in rows[:-1]:
        mean = peer.get_input_matrix()[peer.get_subwords(word.decode())[1]].mean(axis=0)
        assert list(map(float, values)) == pytest.approx(mean, rel=1e-4, abs=1e-7)


def test_it_answers_each_line_of_a_pipe_at_once(peer_file):
    command = [*COMMAND, "predict", peer_file("softmax"), "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        for label in "31":
            print(f"w{label}", file=process.stdin, flush=True)
            assert process.stdout.readline() == f"__label__{label}\n"
    assert process.returncode == 0


def test_a_failure_is_one_line_and_loses_no_file(folder, tmp_path, capfd):
    (tmp_path / "model.bin").write_text("old")
    assert main(["supervised", "-input", "missing.txt", "-output", str(tmp_path / "model")]) == 1
    assert capfd.readouterr().err == "pyaan: error: cannot read missing.txt: no such file\n"
    assert (tmp_path / "model.bin").read_text() == "old"
    (tmp_path / "data.vec").write_bytes((folder / "few.txt").read_bytes())
    assert main(["supervised", "-input", str(tmp_path / "data.vec"), "-output", str(tmp_path / "data")]) == 1
    assert "also an input" in capfd.readouterr().err


def test_a_missing_package_and_a_warning_are_one_line_each(peer_file, tmp_path, monkeypatch, capfd):
    (tmp_path / "test.txt.gz").write_bytes(gzip.compress(b"__label__1 w1\n"))
    monkeypatch.setitem(sys.modules, "xopen", None)
    assert main(["test", str(peer_file("softmax")), str(tmp_path / "test.txt.gz")]) == 1
    assert capfd.readouterr().err.splitlines() == [
        "pyaan: error: this needs a package that is not installed: pip install xopen"
    ]
    (tmp_path / "train").write_text("__label__a x\nno label\n")
    flags = ["-input", str(tmp_path / "train"), "-output", str(tmp_path / "model"), "-verbose", "0"]
    assert main(["supervised", *flags]) == 0
    (line,) = capfd.readouterr().err.splitlines()
    assert line.startswith("pyaan: warning: skipped 1 line")


@pytest.mark.parametrize(("output", "message"), [("/dev/full", "No space left"), ("test", "also an input")])
def test_an_output_that_cannot_be_written_is_one_line(peer_file, tmp_path, output, message):
    (tmp_path / "test").write_text("w1\n")
    with open(tmp_path / output, "a") as file:
        command = [*COMMAND, "predict", peer_file("softmax"), tmp_path / "test"]
        done = subprocess.run(command, stdout=file, stderr=subprocess.PIPE, text=True, timeout=60)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert message in done.stderr


@pytest.mark.parametrize("command", ["predict", "predict-prob", "test-label"])
def test_a_label_cannot_act_on_a_terminal_or_break_a_line(tmp_path, capfd, command):
    pyaan.train(["good", "bad"] * 20, ["\x1b[2Ja\nb", "bad"] * 20).save(tmp_path / "model")
    (tmp_path / "test").write_text("__label__bad good\n")
    arguments = [command, str(tmp_path / "model"), str(tmp_path / "test")]
    assert main(arguments) == 0
    assert "\x1b[2Ja b" in capfd.readouterr().out
    screen, terminal = os.openpty()
    with open(screen, "rb", 0) as shown, open(terminal, "wb") as output:
        subprocess.run([*COMMAND, *arguments], stdout=output, check=True, timeout=60)
        assert "__label__\ufffd[2Ja b".encode() in shown.read(4096)
