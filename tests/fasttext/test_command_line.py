"""`python -m pyaan.fasttext` prints what fastText's own program prints."""

import subprocess
import sys

import fasttext
import pytest

from pyaan.fasttext.__main__ import main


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
    head, first, *_ = (tmp_path / "model.vec").read_text("utf-8").splitlines()
    assert head == f"{len(peer.words)} 8"
    assert list(map(float, first.split()[1:])) == pytest.approx(peer[peer.words[0]], abs=1e-4)


def test_it_answers_each_line_of_a_pipe_at_once(peer_file):
    command = [sys.executable, "-m", "pyaan.fasttext", "predict", peer_file("softmax"), "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        for label in "31":
            print(f"w{label}", file=process.stdin, flush=True)
            assert process.stdout.readline() == f"__label__{label}\n"
    assert process.returncode == 0


def test_a_failure_is_one_line_and_loses_no_file(folder, tmp_path, capfd):
    (tmp_path / "model.bin").write_text("old")
    assert main(["supervised", "-input", "missing.txt", "-output", str(tmp_path / "model")]) == 1
    assert capfd.readouterr().err == "error: cannot read missing.txt: no such file\n"
    assert (tmp_path / "model.bin").read_text() == "old"
    (tmp_path / "data.vec").write_bytes((folder / "few.txt").read_bytes())
    assert main(["supervised", "-input", str(tmp_path / "data.vec"), "-output", str(tmp_path / "data")]) == 1
    assert "also an input" in capfd.readouterr().err
