"""Labels as other tools write them read the same from a file, a frame and a list."""

import json

import numpy as np
import pandas
import polars
import pyarrow
import pytest
from scipy.sparse import csr_array

import pyaan
from pyaan import DataError, Files, PyaanWarning
from pyaan.data import gather_labels, open_dataset
from pyaan.data import table as rows
from pyaan.data.names import named

pytestmark = pytest.mark.filterwarnings("error::pyaan.PyaanWarning")


def read(data, label="label", **options):
    chunks = open_dataset(data, columns={"label": named(label)}, **options).chunks()
    return [cell for chunk in chunks for cell in chunk.columns["label"].tolist()]


def table(cells):
    return {"text": ["a text"] * len(cells), "label": cells}


@pytest.mark.parametrize(
    ("cell", "labels"),
    [
        ("[0, 2]", [0, 2]),
        ("[ 3 12\n 7]", [3, 12, 7]),
        ("['a' 'b c']", ["a", "b c"]),
        (str(["x", "it's", 'a "b", c', "d\\"]), ["x", "it's", 'a "b", c', "d\\"]),
        (json.dumps(["é", "😊"]), ["é", "😊"]),
        ("('a', 'b')", ["a", "b"]),
        ("('a',)", "a"),
        ("{'a', 'b'}", ["a", "b"]),
        ("{4,27}", [4, 27]),
        ("[np.str_('a'), np.int64(2)]", ["a", 2]),
        (repr(np.array(["a", "b"], object)), ["a", "b"]),
        ("[007, 8]", ["007", 8]),
        ("['a', nan, None, u'b']", ["a", "b"]),
        ('c("a", "b")', ["a", "b"]),
        ("frozenset({'a', 'b'})", ["a", "b"]),
        ("[]", None),
        ("set()", None),
        ("{'a': 1.0, 'b': 0.0, 'c': True}", ["a", "c"]),
        ('{"a": 0, "b": 1, "c": null}', "b"),
        *((whole, whole) for whole in ("[deleted]", "(1)", "(0, 10]", "a (1, 2)", "[1] x [2]", "{x}", ":)")),
    ],
)
def test_a_list_that_is_written_out_is_taken_apart(tmp_path, cell, labels):
    frame = pandas.DataFrame(table([cell, "plain"]))
    frame.to_csv(tmp_path / "data.csv")
    frame.to_parquet(tmp_path / "data.parquet")
    frame.to_json(tmp_path / "data.jsonl", orient="records", lines=True)
    for data in (*tmp_path.iterdir(), frame, polars.from_pandas(frame), table([cell, "plain"])):
        assert read(data) == [labels, "plain"]


def test_bins_a_models_own_classes_and_fasttexts_labels_stay_whole(tmp_path):
    bins = ["[0, 10]", "[10, 20]", "[21, 99]"]
    assert read(table(bins)) == bins
    with pytest.warns(PyaanWarning, match="label_separator=','"):
        gather(bins)
    assert read(table(["[1, 2]", "[3, 4]"])) == [[1, 2], [3, 4]]
    assert read(table(["[0, 2]", "[1, 3]"]), classes=["[0, 2]"]) == ["[0, 2]", [1, 3]]
    (tmp_path / "data.txt").write_text("__label__[1] a\n")
    assert read(tmp_path / "data.txt") == ["[1]"]


def test_a_separator_splits_cells_with_or_without_brackets(tmp_path):
    pandas.DataFrame(table(["x, y", "[a, b]", "{c}", "['d,e']"])).to_csv(tmp_path / "data.csv")
    assert read(Files(tmp_path / "data.csv", label_separator=",")) == [["x", "y"], ["a", "b"], "c", "d,e"]


@pytest.mark.parametrize("spell", [list, tuple, np.array, str, lambda row: str(np.array(row, float))])
def test_a_list_of_zeros_and_ones_has_a_place_for_each_label(spell):
    assert read(table([spell(row) for row in ([0, 1, 1], [1, 0, 0], [0, 0, 0])])) == [[1, 2], 0, None]
    assert read(table([spell(row) for row in ([0, 1], [1, 0])])) == [1, 0]


@pytest.mark.parametrize(
    "spell", [list, np.array, str, lambda row: dict(zip("abc", row, strict=True)), lambda row: {"a": row[1]}]
)
def test_soft_labels_are_refused_wherever_they_start(spell, monkeypatch):
    monkeypatch.setattr(rows, "CHUNK_BYTES", 100)
    with pytest.raises(DataError, match=r"0\.99.*soft labels.*Round them.*graded=True"):
        read(table([spell([0, 1, 1])] * 50 + [spell([0, 0.99, 1])]))


def test_soft_labels_in_columns_are_refused_and_the_advice_works():
    frame = pandas.DataFrame({"text": ["good", "bad"] * 20, "a": [0.8, 0.3] * 20, "b": [0.2, 0.7] * 20})
    with pytest.raises(DataError, match=r"0\.8 under 'a', but soft labels"):
        read(frame, ["a", "b"])
    with pytest.raises(DataError, match="soft labels"):
        pyaan.train(frame["text"], frame[["a", "b"]].to_numpy())
    assert read(frame.round(), ["a", "b"]) == ["a", "b"] * 20
    assert pyaan.train(frame, label="a", graded=True).predict("good") == pytest.approx(0.8, abs=0.1)


def test_a_matrix_beside_the_texts_has_a_column_for_each_label():
    def beside(matrix):
        (chunk,) = open_dataset(["a", "b", "c"], columns={"label": matrix}).chunks()
        return chunk.columns["label"].tolist()

    matrix = np.array([[1, 1], [0, 0], [0, 1]])
    assert beside(matrix) == beside(matrix > 0) == beside(csr_array(matrix)) == [[0, 1], None, 1]
    assert beside(pandas.DataFrame(matrix, columns=["x", "y"])) == [["x", "y"], None, "y"]


def test_the_labels_zero_and_one_are_no_such_list():
    assert read(table([[0, 1], [1], [0]])) == [[0, 1], 1, 0]
    assert read(table([[0, 1]]), classes=[0, 1, 2]) == [[0, 1]]


def test_such_lists_must_keep_their_length(monkeypatch):
    monkeypatch.setattr(rows, "CHUNK_BYTES", 100)
    with pytest.raises(DataError, match=r"lists of 3 zeros and ones, but holds \[0, 1\]"):
        read(table([[0, 0, 1]] * 50 + [[0, 1]]))


def test_objects_of_scores_and_columns_of_them_give_the_same_labels(tmp_path):
    scores = {"spam": [1, 0, 1, 0], "rude": [True, False, False, None], "long": [0.0, 1.0, 0.0, 0.0]}
    expected = [["spam", "rude"], "long", "spam", None]
    frame = pandas.DataFrame({"text": list("abcd"), **scores})
    frame.to_csv(tmp_path / "wide.csv")
    assert read(frame, list(scores)) == read(tmp_path / "wide.csv", list(scores)) == expected
    objects = table(pyarrow.table(scores).to_pylist())
    assert read(objects) == read(pyarrow.table(objects)) == expected


@pytest.mark.parametrize("cell", [-1, 3, "sport"])
def test_what_is_no_score_is_refused(cell):
    with pytest.raises(DataError, match=f"{cell!r} under 'b'"):
        read({"text": ["x"], "a": [1], "b": [cell]}, ["a", "b"])
    with pytest.raises(DataError, match=r"as in 'label\.b'"):
        read(table([{"b": cell}]))


def test_placeholders_of_spreadsheets_and_hugging_face_are_no_classes(tmp_path):
    import datasets

    pandas.DataFrame(table(["a", "#N/A", "N/A"])).to_excel(tmp_path / "data.xlsx")
    assert read(tmp_path / "data.xlsx") == ["a", None, "N/A"]
    features = datasets.Features(text=datasets.Value("string"), label=datasets.ClassLabel(names=["n", "y"]))
    cells = pyarrow.table(table([1, -1]))
    rows = datasets.Dataset(cells, datasets.DatasetInfo(features=features), fingerprint="0")
    rows.to_parquet(tmp_path / "data.parquet")
    rows.save_to_disk(tmp_path / "saved")
    assert read(tmp_path / "data.parquet") == read(tmp_path / "saved") == [1, None]
    assert read(cells) == [1, -1]


def gather(labels):
    (chunk,) = open_dataset(table(labels * 2), columns={"label": "label"}).chunks()
    return gather_labels([chunk.columns["label"]], where="the data")


@pytest.mark.parametrize("separator", ["#", ",", ", ", ";", "|", " ", "/", "+", "||", "、"])
def test_joined_labels_get_a_hint(separator):
    with pytest.warns(PyaanWarning, match="label_separator=") as caught:
        gather(["4", "27", "9", separator.join(["4", "27"]), separator.join(["27", "9", "4"])])
    assert f"label_separator={separator.strip() or separator!r}" in str(caught[0].message)


@pytest.mark.parametrize(
    "labels", [["[a, b]", "[c, d]"], ["a,b", "b,c", "a,c"], ["4,27", "5,6"], ["a,", "a,b,", "b,"]]
)
def test_joined_labels_get_a_hint_when_none_stands_alone(labels):
    with pytest.warns(PyaanWarning, match="label_separator=','"):
        gather(labels)


@pytest.mark.parametrize(
    "labels",
    [
        ["World", "Sci/Tech"],
        ["__label__a", "__label__b", "1-5", "6-10"],
        ["very positive", "positive", "very negative", "negative"],
        ["food#price", "food#quality", "drinks#price", "food"],
        ["en-de", "de-en", "card_lost", "lost_card"],
        ["1", "1.5", "5", "c", "c++", "c#"],
    ],
)
def test_names_with_such_marks_get_none(labels):
    assert len(gather(labels).classes) == len(labels)


def test_a_word_glued_to_a_label_in_fasttexts_format_is_flagged(tmp_path):
    (tmp_path / "data.csv").write_text("__label__a,good film\n__label__b,bad film\n")
    with pytest.warns(PyaanWarning, match="'a,good'.*text=1, label=0"):
        pyaan.train(tmp_path / "data.csv")
    assert pyaan.train(tmp_path / "data.csv", text=1, label=0).predict("good") == "__label__a"


@pytest.mark.parametrize(
    ("early", "late", "labels"),
    [
        ("[0, 10]", "[10, 20]", ["[0, 10]", "[10, 20]"]),
        ("[0, 10]", "[3]", [[0, 10], 3]),
        ("[0, 1]", "[3, 5]", [[0, 1], [3, 5]]),
        ("[0, 1]", "[1, 0]", [1, 0]),
        ([0, 1], [7], [[0, 1], 7]),
        (None, [0, 1, 1], [None, [1, 2]]),
    ],
)
@pytest.mark.parametrize("chunk_bytes", [100, 1 << 20])
def test_the_whole_column_says_what_a_cell_means(tmp_path, monkeypatch, early, late, labels, chunk_bytes):
    monkeypatch.setattr(rows, "CHUNK_BYTES", chunk_bytes)
    records = [{"text": "a text", "label": cell} for cell in [early] * 200 + [late]]
    (tmp_path / "data.jsonl").write_text("\n".join(map(json.dumps, records)))
    for data in (tmp_path / "data.jsonl", records, iter(records)):
        assert read(data) == labels[:1] * 200 + labels[1:]


def test_a_choice_may_be_bare_or_in_an_object_of_one_list():
    assert read(table(["a", '{"choices": ["a", "b"]}', {"tags": ["c"]}])) == ["a", ["a", "b"], "c"]


@pytest.mark.parametrize("header", [["first", "second", "third"], ["Tag"] * 3])
def test_the_names_of_a_texts_labels_may_stand_in_several_columns(tmp_path, header):
    cells = [["a", "b", "c"], [None, "c", None], [None, None, None], ["b", "a", None]]
    frame = pandas.DataFrame([["words", *row] for row in cells], columns=["text", *header])
    frame.to_csv(tmp_path / "data.csv", index=False)
    frame.to_excel(tmp_path / "data.xlsx", index=False)
    for data in (frame, *tmp_path.iterdir()):
        assert read(data, header) == [["a", "b", "c"], "c", None, ["b", "a"]]


def written_out(table):
    return table | {name: [repr(cell) if cell else None for cell in table[name]] for name in "ab"}


@pytest.mark.parametrize("kind", [dict, pyarrow.table, written_out])
def test_each_of_several_columns_may_hold_a_list_of_labels(kind):
    data = {"text": list("xyz"), "a": [["p", "q"], [], ["q"]], "b": [["r", "s"], None, ["t", "p"]]}
    assert read(kind(data), ["a", "b"]) == [["p", "q", "r", "s"], None, ["q", "t", "p"]]


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (["good", "poor", "fair"], ["good", "fair", "poor"]),
        (["Y", "N", "Y"], ["N", "Y", "N"]),
        (["x", None, None], [None, "x", "x"]),
        (["p", "q", "r"], [1, 0, 0]),
    ],
)
def test_answers_in_several_columns_are_not_taken_for_names_of_labels(a, b):
    with pytest.raises(DataError, match=f"{a[0]!r} under 'a'"):
        read({"text": list("xyz"), "a": a, "b": b}, ["a", "b"])


def test_two_words_are_names_if_they_are_their_columns_or_the_models():
    assert read({"text": list("xy"), "a": ["a", None], "b": [None, "b"]}, ["a", "b"]) == ["a", "b"]
    assert read({"text": ["x"], "a": ["p"], "b": ["q"]}, ["a", "b"], classes=["p", "q"]) == [["p", "q"]]
