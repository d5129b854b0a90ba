"""Lists, frames and generators, and the labels that come with them."""

import enum

import datasets
import numpy as np
import pandas
import polars
import pyarrow
import pytest

import pyaan
from pyaan import DataError, PyaanWarning
from pyaan.data import Column, gather_labels, open_dataset
from pyaan.data import table as rows
from pyaan.data.labels import match_labels

pytestmark = pytest.mark.filterwarnings("error::pyaan.PyaanWarning")

TEXTS = ["déjà vu", "", "two\nlines", "__label__x </s>"] * 40
LABELS = [3, None, 1, 3] * 40
TABLE = {"id": list(range(160)), "Text": [text or None for text in TEXTS], "label": LABELS}


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(rows, "CHUNK_BYTES", 500)


def read(data, labels="label"):
    chunks = list(open_dataset(data, columns={"label": labels}).chunks())
    column = Column.concatenate([chunk.columns["label"] for chunk in chunks])
    return [text for chunk in chunks for text in chunk.texts.tolist()], column.tolist()


def gathered(labels, **options):
    dataset = open_dataset(["text"] * len(labels), columns={"label": labels})
    return gather_labels([chunk.columns["label"] for chunk in dataset.chunks()], where="the data", **options)


def records():
    return pyarrow.table(TABLE).to_pylist()


@pytest.mark.parametrize(
    "make",
    [
        lambda: TABLE,
        lambda: pandas.DataFrame(TABLE, index=range(160, 0, -1)),
        lambda: pandas.DataFrame(TABLE, dtype=object),
        lambda: pandas.DataFrame(TABLE).convert_dtypes(),
        lambda: pandas.DataFrame(TABLE).astype("category"),
        lambda: pandas.DataFrame(TABLE).to_records(),
        lambda: polars.DataFrame(TABLE),
        lambda: polars.LazyFrame(TABLE),
        lambda: pyarrow.table(TABLE),
        lambda: pyarrow.table(TABLE | {"Text": pyarrow.array(TABLE["Text"], pyarrow.string_view())}),
        lambda: pyarrow.concat_tables([pyarrow.table(TABLE).slice(0, 7), pyarrow.table(TABLE).slice(7)]),
        lambda: pyarrow.table(TABLE).to_reader(max_chunksize=9),
        records,
        lambda: iter(records()),
        lambda: zip(TEXTS, LABELS, strict=True),
        lambda: pandas.DataFrame(TABLE).itertuples(),
    ],
    ids=range(16),
)
def test_every_kind_of_table_gives_the_same_rows(make):
    assert read(make()) == (TEXTS, LABELS)


@pytest.mark.parametrize("kind", [list, tuple, iter, np.array, pandas.Series, polars.Series, pyarrow.array])
def test_every_kind_of_sequence_gives_the_same_rows(kind):
    assert read(kind(TEXTS), kind(LABELS)) == (TEXTS, LABELS)


def test_hugging_face_datasets_are_read_and_minus_one_is_unlabelled():
    features = datasets.Features(
        text=datasets.Value("string"), label=datasets.ClassLabel(names=["no", "yes"])
    )
    cells = pyarrow.table({"text": ["a", "b", "c"], "label": [1, -1, 0]})
    table = datasets.Dataset(cells, datasets.DatasetInfo(features=features), fingerprint="0").select(
        [2, 1, 0]
    )
    assert read(table) == read(table.to_iterable_dataset()) == (["c", "b", "a"], [0, None, 1])


def test_labels_keep_their_type_and_spelling():
    mood = enum.Enum("mood", {"GLAD": "glad"})
    labels = ["007", "7", "NA", "None", "nan", 1, True, 0, np.False_, np.float32(0.1), mood.GLAD]
    assert repr(read(["text"] * 11, labels)[1]) == repr([*labels[:8], False, 0.1, "glad"])


def test_none_nan_and_empty_cells_are_unlabelled():
    labels = [None, float("nan"), np.float32("nan"), pandas.NA, "", "  ", [], [None], "a"]
    assert read(["text"] * 9, labels)[1] == [None] * 8 + ["a"]


def test_gathered_labels_are_sorted_and_counted_and_skipped_rows_reported():
    with pytest.warns(PyaanWarning, match=r"skipped 1 row of 4 .*the first is row 2") as caught:
        labels = gathered([10, None, [9, 10, 9], "b"])
    assert caught[0].filename == __file__
    assert labels.classes == [9, 10, "b"]
    assert (labels.offsets.tolist(), labels.codes.tolist()) == ([0, 1, 1, 3, 4], [1, 0, 1, 2])
    assert (labels.first.tolist(), labels.counts.tolist(), labels.multilabel) == (
        [1, -1, 0, 2],
        [1, 2, 1],
        True,
    )


def test_labels_that_differ_by_case_or_spaces_stay_apart_with_a_warning():
    with pytest.warns(PyaanWarning, match="'Good' and 'good' and 'good '"):
        assert len(gathered(["good", "Good", "good ", "bad"]).classes) == 4


def test_a_nearly_unique_column_is_flagged():
    with pytest.warns(PyaanWarning, match="probably the wrong column"):
        gathered([*range(40), 0])


@pytest.mark.parametrize(
    ("labels", "message"), [([], "is empty"), ([None, ""], "has no labels"), ([1, 1.0, "1"], "single class")]
)
def test_labels_that_cannot_train_a_classifier_are_refused(labels, message):
    with pytest.raises(DataError, match=message):
        gathered(labels)


def test_labels_match_by_spelling():
    assert match_labels([1.0, "1", "1.0", "01", "TRUE", True, None], [True, 1]).tolist() == [
        1,
        1,
        1,
        -1,
        0,
        0,
        -1,
    ]
    assert match_labels([1, "1.0"], ["1.0", "1"]).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("data", "labels", "message"),
    [
        (["a", "b"], [1], "2 texts but 1 values"),
        (iter(TEXTS), [1] * 3, "160 texts but 3 values"),
        (iter(TEXTS), [1] * 161, "160 texts but 161 values"),
        (["a", "b"], "label", "sequence of texts, which has no column 'label'"),
        (["a", "b"], 2 * np.eye(2), "only 0 and 1"),
        (["a", "b"], {0, 1}, "one item per text"),
        ([["a", "b"], ["c"]], [0, 1], "a text must be a string"),
        ({"text": ["a"], "label": [1, 2]}, "label", "2 rows, but there are 1 texts"),
        (pandas.DataFrame({"review": ["a"]}), "label", "its columns are 'review'"),
        (42, "label", "cannot read data of type int"),
    ],
    ids=range(10),
)
def test_mismatched_or_misshapen_data_is_refused(data, labels, message):
    with pytest.raises(DataError, match=message):
        read(data, labels)


def test_a_generator_is_not_read_twice_as_if_it_were_empty():
    dataset = open_dataset(iter(TEXTS))
    assert sum(map(len, dataset.chunks())) == 160
    with pytest.raises(DataError, match="only once"):
        next(dataset.chunks())


def test_weights_must_be_finite_numbers():
    def weights(cells):
        (chunk,) = open_dataset(["a", "b"], columns={"weight": cells}).chunks()
        return chunk.columns["weight"].numbers("weight").tolist()

    assert weights(["0.5", 2]) == [0.5, 2]
    for bad in ("heavy", "nan", None, 1e300):
        with pytest.raises(DataError, match="weight"):
            weights([1, bad])


def test_a_warning_from_training_points_at_the_callers_line():
    with pytest.warns(pyaan.PyaanWarning, match="differ only by case") as caught:
        pyaan.train(["good one", "bad one", "fine one"] * 5, ["pos", "neg", "POS"] * 5)
    assert caught[0].filename == __file__
