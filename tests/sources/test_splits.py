import gzip
import json
from collections import Counter, defaultdict

import pytest

import pyaan
from pyaan.cli import main


def shops(count=40, per_label=(30, 30), **changes):
    rows = [
        (f"text {shop} {label} {number}", f"class{label}", f"shop{shop}")
        for shop in range(count)
        for label, size in enumerate(per_label)
        for number in range(size)
    ]
    return {
        **dict(zip(("text", "label", "shop"), map(list, zip(*rows, strict=True)), strict=True)),
        **changes,
    }


def labels_by_source(table):
    found = defaultdict(set)
    for source, label in zip(table["source"], table["label"], strict=True):
        found[source].add(label)
    return found


@pytest.mark.parametrize("per_label", [(30, 30), (60, 21), (25, 25, 25)])
def test_k_leaks_r_misleads_and_u_is_new(per_label):
    data = shops(48, per_label)
    sets = pyaan.split(data, source="shop")
    kept = labels_by_source(sets.k_train)
    assert all(len(labels) == 1 for labels in kept.values())
    assert labels_by_source(sets.k_test) == kept
    rejected = labels_by_source(sets.r)
    assert rejected.keys() == kept.keys()
    assert not any(rejected[source] & kept[source] for source in kept)
    assert not kept.keys() & set(sets.u["source"])
    for table, per_source in ((sets.k_train, 18), (sets.k_test, 2), (sets.r, 5)):
        assert set(Counter(table["source"]).values()) == {per_source}
    for table in (sets.k_train, sets.k_test, sets.u):
        assert len(Counter(table["label"])) == len(per_label)
        assert len(set(Counter(table["label"]).values())) == 1
    assert [data["text"][row] for row in sets.r["row"]] == sets.r["text"]
    assert (sets.sources, sets.qualified, len(kept)) == (48, 48, 36)


def test_no_text_is_in_two_sets():
    data = {name: column * 2 for name, column in shops().items()}
    with pytest.warns(pyaan.PyaanWarning, match="2,400 repeated texts"):
        sets = pyaan.split(data, source="shop")
    texts = [text for table in (sets.k_train, sets.k_test, sets.r, sets.u) for text in table["text"]]
    assert len(texts) == len(set(texts))


def test_sources_that_suit_the_rare_label_go_to_it():
    rich, poor = shops(12, (30, 30)), shops(60, (30, 6))
    poor["shop"] = [f"other {shop}" for shop in poor["shop"]]
    poor["text"] = [f"other {text}" for text in poor["text"]]
    sets = pyaan.split({name: rich[name] + poor[name] for name in rich}, source="shop")
    assert len(set(sets.k_train["source"])) == 24


def test_the_seed_decides_the_sets():
    first, again, other = (pyaan.split(shops(), source="shop", seed=seed) for seed in (1, 1, 2))
    assert first == again
    assert first != other


def test_too_few_sources_names_settings_that_work():
    data = shops(per_label=(30, 12))
    with pytest.raises(
        pyaan.DataError, match=r"40 of the 40 sources.*0 for 'class1'.*kept=11 and rejected=5"
    ):
        pyaan.split(data, source="shop")
    assert len(set(pyaan.split(data, source="shop", kept=11, rejected=5).k_train["source"])) == 30


def test_few_sources_warn():
    with pytest.warns(pyaan.PyaanWarning, match="3 sources per label.*finer source"):
        pyaan.split(shops(8), source="shop")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"shop": [None] * 2400}, "no labelled text"),
        ({"shop": [row // 30 for row in range(2400)]}, "nothing is left for R"),
        ({"shop": [row % 30 + row // 60 * 30 for row in range(2400)]}, "coarser source"),
        ({"shop": [["a", "b"]] * 2400}, "several sources"),
        ({"label": [["a", "b"]] * 2400}, "several labels"),
    ],
)
def test_unusable_data_says_why(changes, message):
    with pytest.raises(pyaan.DataError, match=message):
        pyaan.split(shops(**changes), source="shop")


@pytest.mark.parametrize("setting", [{"kept": 2}, {"rejected": 0}, {"unseen": 1.5}, {"seed": -1}])
def test_bad_settings_are_named(setting):
    with pytest.raises(pyaan.SettingsError, match=next(iter(setting))):
        pyaan.split(shops(), source="shop", **setting)


def test_the_command_writes_four_files_and_spares_its_input(tmp_path, capsys):
    data, path = shops(), tmp_path / "all.jsonl"
    rows = (dict(zip(data, row, strict=True)) for row in zip(*data.values(), strict=True))
    path.write_text("\n".join(map(json.dumps, rows)))
    folder = tmp_path / "sets"
    assert main(["split", str(path), "--source", "shop", "-o", str(folder)]) == 0
    assert "40 of 40 sources qualified" in capsys.readouterr().out
    with gzip.open(folder / "r.jsonl.gz") as file:
        assert [json.loads(line)["text"] for line in file] == pyaan.split(data, source="shop").r["text"]

    assert main(["split", str(folder / "u.jsonl.gz"), "--source", "source", "-o", str(folder)]) == 1
    assert "also an input" in capsys.readouterr().err
