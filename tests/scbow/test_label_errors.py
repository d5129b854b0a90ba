import functools
import io
import json

import pytest
from topic_texts import topics

import pyaan
from pyaan.cli import main

find = functools.partial(pyaan.find_label_errors, threads=1)
CHANGED = list(range(7, 1000, 50))


def with_errors(classes=4, labels_per_text=1, size=1000):
    texts, true = topics(size, classes, labels_per_text)
    given = list(true)
    for row in CHANGED:
        if labels_per_text == 1:
            given[row] = (true[row] + 1) % classes
        else:
            given[row] = [*true[row][1:], min(set(range(classes)) - set(true[row]))]
    return texts, given, true


@pytest.mark.parametrize(
    ("classes", "labels_per_text", "size", "settings"),
    [
        (2, 1, 1000, {}),
        (4, 1, 1000, {"loss": "ova"}),
        (4, 1, 1000, {"preset": "fasttext", "lr": 1.0, "dim": 8}),
        (60, 1, 3000, {}),
        (200, 1, 6000, {}),
        (6, 2, 1000, {}),
        (60, 2, 4000, {}),
    ],
    ids=str,
)
def test_changed_labels_come_first(classes, labels_per_text, size, settings):
    texts, given, _ = with_errors(classes, labels_per_text, size)
    found = find(texts, given, len(CHANGED), **settings)
    assert len(set(found.tolist()) - set(CHANGED)) <= 1


def test_positions_count_rows_without_a_label(tmp_path):
    texts, given, _ = with_errors()
    given[:5] = [None] * 5
    path = tmp_path / "data.jsonl"
    path.write_text(
        "".join(json.dumps({"body": t, "tag": y}) + "\n" for t, y in zip(texts, given, strict=True))
    )
    with pytest.warns(pyaan.PyaanWarning):
        found = find(str(path), text="body", label="tag", count=5000)
    assert sorted(found[: len(CHANGED)]) == CHANGED
    assert sorted(found) == list(range(5, 1000))


def test_copies_of_a_wrong_label_do_not_vouch_for_each_other():
    texts, labels = topics(1000)
    texts, labels = texts + [texts[0] + " again"] * 8, labels + [(labels[0] + 1) % 4] * 8
    assert sorted(find(texts[1:], labels[1:], 8)) == list(range(999, 1007))


def test_a_label_that_is_missing_or_too_many_is_found():
    texts, labels = topics(1500, 5, 2)
    texts, labels = texts + [f"w{row} w{row + 1} w{row + 2}" for row in range(250)], labels + [[]] * 250
    labels[3], labels[5], labels[1600] = [], labels[5][:1], [2]
    assert sorted(find(texts, labels, 3, allow_empty=True)) == [3, 5, 1600]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"count": 0}, "count"),
        ({"count": 2.5}, "count"),
        ({"keywords": {}}, "keywords"),
        ({"adversary": 1}, "adversary"),
    ],
)
def test_bad_arguments_are_refused_before_reading(arguments, message):
    with pytest.raises(pyaan.SettingsError, match=message):
        find("missing.csv", **arguments)


def test_too_few_texts_say_so():
    with pytest.raises(pyaan.DataError, match="fewer than 10 distinct"):
        find(["good", "bad"] * 20, [1, 0] * 20)


def test_the_command_prints_each_text_with_both_labels(monkeypatch, capsys):
    texts, given, true = with_errors()
    lines = "".join(f"__label__t{label} {text}\n" for text, label in zip(texts, given, strict=True))

    def audit(*flags):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(lines.encode())))
        assert main(["audit", "-", "--count", str(len(CHANGED)), *flags]) == 0
        return capsys.readouterr().out

    rows = sorted(line.split(None, 3) for line in audit().splitlines()[1:])
    assert rows == sorted([str(row + 1), f"t{given[row]}", f"t{true[row]}", texts[row]] for row in CHANGED)
    first = json.loads(audit("--json"))["label_errors"][0]
    assert (first["text"], first["likelier"]) == (texts[first["position"]], [f"t{true[first['position']]}"])


@pytest.mark.parametrize(
    "flags", [["--word", "good"], ["--features", "3"], ["--source", "s", "--count", "3"]]
)
def test_a_flag_of_the_other_audit_is_refused(flags, capsys):
    assert main(["audit", "missing.csv", *flags]) != 0
    assert "--source" in capsys.readouterr().err
